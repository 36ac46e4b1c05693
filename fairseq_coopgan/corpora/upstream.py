"""Where each file is published, with its checksum where one is known."""

from fairseq_coopgan.corpora.files import Upstream, on_github


def _coco(name: str, sha256: str | None = None) -> Upstream:
    commit = "4044de626dbfcfddb51e56645d0edc11c340e6a7"
    url = on_github("CR-Gjx/LeakGAN", commit, f"Image%20COCO/save/{name}")
    return Upstream("coco_leakgan", name, url, sha256)


def _emnlp(name: str, sha256: str | None = None) -> Upstream:
    commit, path = "e6be915b1aed7843d83f7d543bfb8de9f3d3461f", "real_data_experiments/data/news"
    url = on_github("pclucas14/GansFallingShort", commit, f"{path}/{name}")
    return Upstream("emnlp2017_news", name, url, sha256)


def _squad(name: str, sha256: str | None = None) -> Upstream:
    url = f"https://rajpurkar.github.io/SQuAD-explorer/dataset/{name}"
    return Upstream("squad", name, url, sha256)


def _cnndm(split: str, parts: int) -> list[Upstream]:
    url = "https://huggingface.co/datasets/abisee/cnn_dailymail/resolve/main/3.0.0"
    names = (f"{split}-{part:05}-of-{parts:05}.parquet" for part in range(parts))
    return [Upstream("cnn_dailymail", name, f"{url}/{name}") for name in names]


ORACLE = Upstream(
    "oracle",
    "target_params.pkl",
    on_github(
        "LantaoYu/SeqGAN", "e2b52fb6309851b14765290e8a972ccac09f1bec", "save/target_params.pkl"
    ),
    "6a0b3b967aa03a952b353709493e2b430fc261d15f9dd658823019b4eaab6c1c",
)
ORACLE_SAMPLES = Upstream(
    "oracle",
    "real_data_len20.txt",
    on_github(
        "Chillee/LeakGAN",
        "2d5a6bd28de6fcab5bfea77e48159a3d7fbb41ea",
        "Synthetic%20Data/save/real_data.txt",
    ),
    "38a882646e48aa0ae8e5b392ae7c47b459580f742e21a1dafc4164a2bc5dd71f",
)
POEMS = Upstream(
    "chinese_quatrains",
    "shi.txt",
    on_github("geek-ai/Texygen", "3104e22ac75f3cc2070da2bf5e2da6d2bef149ad", "data/shi.txt"),
    "ac03c5fbb07776f0e43cb1ccfc74732f5313ab3d832df81c8e0db327df35e666",
)
COCO_TRAIN = _coco("realtrain_cotra.txt")
COCO_TEST = _coco(
    "realtest_coco.txt",
    "5ee12f621faf0a504e544b737be292733744dc7cc592d2ccb1c43acfbd8246d5",
)
COCO_WORDS = _coco(
    "vocab_cotra.pkl",
    "6b6895f5890e09e5d880b8e5b57bd66ea474d38d9b95ebfd01e4e6759ce4b46d",
)
OBAMA = Upstream("obama", "input.txt", on_github("samim23/obama-rnn", "master", "input.txt"))
NEWS = Upstream(
    "wmt17_news",
    "news.2016.en.shuffled.gz",
    "https://data.statmt.org/wmt17/translation-task/news.2016.en.shuffled.gz",
)
EMNLP = {
    "train": _emnlp("train.txt"),
    "valid": _emnlp(
        "valid.txt", "e66a6fdd1f6cb15cb8f851051e5c49062270e0de1e69213289ce50b88a1d7281"
    ),
    "test": _emnlp("test.txt", "e1ba37a752bc8fba6d9743898b30bb36119cc665cd35b229060bf5f75a94837d"),
}
SQUAD_TRAIN = _squad("train-v1.1.json")
SQUAD_DEV = _squad(
    "dev-v1.1.json", "95aa6a52d5d6a735563366753ca50492a658031da74f301ac5238b03966972c9"
)
CNNDM = {"train": _cnndm("train", 3), "valid": _cnndm("validation", 1), "test": _cnndm("test", 1)}
