"""Every other criterion through fairseq-train, and the searches on what it trains."""

import pytest
import sacrebleu
import torch
from support.checkpoints import changed, read, weights
from support.commands import U, generate, refusal, run, train, training

import fairseq_coopgan

CONV = "--disc-dim 3 --rollouts 2"
LEAKGAN = f"leakgan --arch coopgan_leakgan {CONV} --leakgan-mle-updates 1 --leakgan-rounds 2"
METHODS = [
    "discrete_gan --gcn-proposal nucleus --lr-scheduler inverse_sqrt --warmup-updates 2",
    "gcn_cooperative --gcn-proposal smc --smc-particles 3",
    "rml_gan",
    "selfgan --mcts-rounds 4",
    "coldgan --coldgan-replay 0.5",
    "maligan",
    f"seqgan {CONV}",
    f"rankgan {CONV}",
]


def start(data):
    return f"--finetune-from-model {data}_mle/checkpoint_best.pt --valid-rows 8 --disc-warmup 2"


@pytest.mark.parametrize(
    ("data", "method"),
    [(data, method) for data in ("plain", "pairs") for method in METHODS] + [("plain", LEAKGAN)],
    ids=lambda value: value.split()[0],
)
def test_each_method_trains_from_mle_and_its_d_can_rerank(trained, tmp_path, data, method):
    train(trained, data, tmp_path, f"--criterion {method} {start(data)} --max-update 5")
    before, after = weights(trained / f"{data}_mle", "best"), weights(tmp_path)
    assert "network.output.weight" in changed(before, after)
    assert all(tensor.isfinite().all() for tensor in after.values())
    is_conv = "discriminator.body.highway.weight" in after
    assert is_conv == (data == "plain" and "--rollouts" in method)
    loaded = fairseq_coopgan.load(tmp_path / "checkpoint_last.pt")
    sources = ["the old baker", "these"] if data == "pairs" else None
    texts = loaded.generate(sources or ["", "the"], search="rerank")
    assert len(set(loaded.score(texts, sources, by="discriminator"))) == 2


@pytest.mark.parametrize(
    ("data", "method"), [("pairs", METHODS[4]), ("plain", METHODS[7]), ("plain", LEAKGAN)]
)
def test_resuming_changes_no_bit(trained, tmp_path, data, method):
    flags = f"--criterion {method} {start(data)} --disc-steps 2 --batch-size 8"
    for name, updates in (("whole", 12), ("parts", 7), ("parts", 12)):
        train(trained, data, tmp_path / name, f"{flags} --max-update {updates}")
    whole, parts = read(tmp_path / "whole"), read(tmp_path / "parts")
    assert not changed(whole["model"], parts["model"])
    states = [run["last_optimizer_state"]["state"] for run in (whole, parts)]
    torch.testing.assert_close(*states, rtol=0, atol=0)
    assert {int(state["step"]) for state in states[0].values()} == {5, 12}  # generator, D


def test_leakgan_starts_as_the_lstm_that_it_is_given(trained, tmp_path):
    train(trained, "plain", tmp_path, f"--criterion {LEAKGAN} {start('plain')} --max-update 2")
    checkpoint = tmp_path / "checkpoint_last.pt"
    for flags in ("--num-samples 9", "--num-samples 1 --search beam"):
        expected = generate(trained, "plain", "plain_mle/checkpoint_best.pt", flags)
        assert generate(trained, "plain", checkpoint, flags) == expected
    for search in ("mcts", "smc", "das"):
        command = f"fairseq-generate plain {U} --path {checkpoint} --search {search}"
        assert "use --search rerank" in refusal(command, trained)
    assert "discriminator" in refusal(f"coopgan export {checkpoint} --out {tmp_path}/out", trained)


def test_leakgans_generator_also_trains_by_likelihood(trained, tmp_path):
    flags = "--arch coopgan_leakgan --decoder-embed-dim 8 --decoder-hidden-size 8 --log-interval 1"
    first, *_, last = train(trained, "plain", tmp_path, f"{flags} --max-update 8").stats(
        "train_inner"
    )
    assert last["loss"] < first["loss"] - 0.1


def test_das_without_d_is_fairseqs_beam_search(trained):
    model = ("pairs", "pairs_gcn/checkpoint_last.pt")
    assert generate(trained, *model, "--search das --das-alpha 0") == generate(trained, *model)
    command = f"fairseq-generate pairs {U} --path {model[1]} --search das --nbest 3"
    assert len(run(command, trained).column("H")) == 60


@pytest.mark.parametrize(
    "options",
    [
        {"search": "smc"},
        {"search": "das", "das_candidates": 40, "das_alpha": 5},
        {"search": "rerank"},
        {"search": "rerank", "rerank_by": "ebm"},
    ],
)
def test_a_function_can_guide_each_search(trained, options):
    def guide(texts):
        return [float("every" in text.split()) for text in texts]

    loaded = fairseq_coopgan.load(trained / "plain_mle/checkpoint_best.pt")
    guided, plain = (
        sum(guide(loaded.generate(num_samples=30, **options, **more)))
        for more in ({"guide": guide}, {"disc_constant": True})
    )
    assert guided > plain + 8


def test_the_jsd_feature_needs_no_discriminator(trained):
    loaded = fairseq_coopgan.load(trained / "plain_mle/checkpoint_best.pt")
    ranked = loaded.generate(num_samples=40, search="rerank", rerank_by="jsd")
    plain = loaded.generate(num_samples=40)
    rates = [sum(loaded.score(t)) / len(" ".join(t).split()) for t in (ranked, plain)]
    assert rates[0] > rates[1] + 0.1


def test_consensus_needs_no_discriminator_and_keeps_what_others_share(trained):
    loaded = fairseq_coopgan.load(trained / "plain_mle/checkpoint_best.pt")
    ranked = loaded.generate(num_samples=40, search="rerank", rerank_by="consensus")
    plain, others = (loaded.generate(num_samples=40, seed=seed) for seed in (2, 3))
    scores = [sacrebleu.corpus_chrf(texts, [others]).score for texts in (ranked, plain)]
    assert scores[0] > scores[1] + 1


@pytest.mark.parametrize(
    ("data", "flags", "message"),
    [
        ("plain", "leakgan", "needs --arch coopgan_leakgan"),
        ("pairs", "leakgan --arch coopgan_leakgan", "takes no source"),
        ("plain", "leakgan --arch coopgan_leakgan --disc-arch lstm", "--disc-arch conv"),
        ("pairs", "seqgan --disc-arch conv", "cannot see a source"),
        ("plain", "selfgan --disc-arch conv --disc-dim 1", "judges whole texts"),
        ("plain", "maligan --batch-size 1", "--gcn-samples-per-source"),
        ("plain", "seqgan --disc-dim 1 --rollouts 0", "--rollouts"),
        ("plain", "rml_gan --valid-oracle text.txt", "--fixed-length"),
    ],
)
def test_mistakes_end_in_one_line(trained, tmp_path, data, flags, message):
    assert message in refusal(training(data, tmp_path, f"--criterion {flags}"), trained)
