"""Folders and checkpoints that stock fairseq made, and stock tasks."""

import re
import shutil

import pytest
from support.building import LSTM_PAIR, STOCK_LSTM, TRANSFORMER, TRANSFORMER_LM
from support.commands import U, generate, refusal, run, train, training, write

import fairseq_coopgan
from fairseq_coopgan.data import grammar

PLUGIN = "--user-dir fairseq_coopgan"
MODELS = {
    "transformer": ("mt", TRANSFORMER),
    "lstm": ("mt", LSTM_PAIR),
    "transformer_lm": ("lm", TRANSFORMER_LM),
    "lstm_lm": ("lm", f"--arch lstm_lm {STOCK_LSTM}"),
}
TASKS = {"mt": "--task translation", "lm": "--task language_modeling --sample-break-mode eos"}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """The targets have BPE marks."""
    root = tmp_path_factory.mktemp("stock")
    for split, lines in (
        ("train", grammar.sentences(200)),
        ("test", grammar.sentences(12, seed=2)),
    ):
        write(root / f"{split}.de", lines)
        write(
            root / f"{split}.en", [re.sub(r"s\b", "@@ s", " ".join(x.split()[-5:])) for x in lines]
        )
    run(
        (
            "fairseq-preprocess -s de -t en --trainpref train --validpref test "
            "--testpref test --destdir mt"
        ),
        root,
    )
    splits = "--trainpref train.de --validpref test.de --testpref test.de"
    run(f"fairseq-preprocess --only-source {splits} --destdir lm", root)
    return root


@pytest.fixture(scope="module", params=MODELS)
def stock(request, root):
    """The data, the architecture and the checkpoint, made without the plugin."""
    data, flags = MODELS[request.param]
    train(root, data, request.param, f"{flags} --optimizer adam --max-update 40", task=TASKS[data])
    return data, request.param, f"{request.param}/checkpoint_last.pt"


def test_a_stock_checkpoint_gets_a_d_is_searched_tuned_and_exported(root, stock, tmp_path):
    data, arch, checkpoint = stock
    gcn = f"--arch {arch} --criterion gcn_cooperative --max-update 3 --valid-rows 12 --lr 0.001"
    train(
        root,
        data,
        tmp_path / "d",
        f"{gcn} --gcn-freeze-generator --finetune-from-model {checkpoint}",
    )
    count = "--num-samples 12" * (data == "lm")
    lines = generate(
        root, data, tmp_path / "d/checkpoint_best.pt", f"--search mcts --mcts-rounds 5 {count}"
    )
    assert len(lines) == 12 and not any("@@" in line for line in lines)
    flags = "--gcn-proposal mcts --mcts-rounds 4 --disc-warmup 3"
    start = f"--finetune-from-model {tmp_path}/d/checkpoint_best.pt"
    assert "ess" in train(root, data, tmp_path / "gcn", f"{gcn} {flags} {start}").stats("train")[0]

    tuned = tmp_path / "gcn/checkpoint_last.pt"
    run(f"coopgan export {tuned} --out {tmp_path}/out", root)
    flags = f"{data} --score-reference"
    theirs = run(f"fairseq-generate {flags} {TASKS[data]} --path {tmp_path}/out/model.pt", root)
    ours = run(f"fairseq-generate {flags} {U} --path {tuned}", root)
    assert numbers(theirs) == pytest.approx(numbers(ours), abs=2e-4)


def numbers(result):
    return [float(number) for line in result.column("P") for number in line.split()]


def test_beam_search_equals_stock_fairseq(root, stock):
    data, _, checkpoint = stock
    flags = (
        f"{data} --path {checkpoint} --beam 4 --nbest 2 --lenpen 0.7 "
        "--no-repeat-ngram-size 2 --max-len-b 20"
    )
    command = "fairseq-generate"
    if data == "lm":
        command, flags = (
            "fairseq-interactive",
            f"{flags} --input {write(root / 'p', ['the old', 'some'])}",
        )
    task = TASKS[data].split(" --")[0]
    theirs, ours = (run(f"{command} {flags} {how}", root) for how in (task, f"{U} --search beam"))
    assert ours.column("H") == theirs.column("H") != []
    if data == "mt":
        assert numbers(ours) == pytest.approx(numbers(theirs), abs=2e-4)
        sources = (root / "test.de").read_text().splitlines()
        found = fairseq_coopgan.load(root / checkpoint, data=root / data).generate(
            sources, beam=4, lenpen=0.7, no_repeat_ngram_size=2, max_len_b=20
        )
        assert found == [
            line.replace("@@ ", "").removesuffix("@@") for line in theirs.column("H")[::2]
        ]


@pytest.mark.parametrize(
    ("data", "flags"),
    [
        ("mt", f"{TRANSFORMER} --jsd-normalize raw --num-batch-buckets 2 --max-tokens 400"),
        (
            "mt",
            "--arch fconv --encoder-layers [(8,3)] --decoder-layers [(8,3)] --jsd-normalize none",
        ),
        ("lm", f"{TRANSFORMER_LM} --jsd-normalize minmax"),
        ("lm", "--sample-break-mode none --tokens-per-sample 20"),
    ],
)
def test_jsd_trains_under_the_stock_tasks(root, tmp_path, data, flags):
    flags = f"--criterion jsd_empirical {flags} --max-epoch 2"
    first, second = train(root, data, tmp_path, flags, task=f"{PLUGIN} {TASKS[data]}").stats(
        "valid"
    )
    assert first["log_jsd_gap"] < second["log_jsd_gap"] < 0


def test_another_dictionary_is_refused_for_a_stock_checkpoint(root, stock, tmp_path):
    data, arch, checkpoint = stock
    other = shutil.copytree(root / data, tmp_path / "other")
    path = other / ("dict.txt" if data == "lm" else "dict.en.txt")
    write(path, path.read_text().splitlines()[::-1])
    assert "another dictionary" in refusal(
        f"fairseq-generate {other} {U} --path {checkpoint}", root
    )
    write(path, path.read_text().splitlines()[1:])
    flags = f"--arch {arch} --finetune-from-model {root / checkpoint}"
    assert "another dictionary" in refusal(training(other, "run", flags), tmp_path)


def test_a_5000_token_line_in_each_split_is_settled_before_update_1(tmp_path):
    lines = [*grammar.sentences(9), "the " * 5000]
    write(tmp_path / "t.a", lines)
    write(tmp_path / "t.b", lines)
    run(
        "fairseq-preprocess -s a -t b --trainpref t --validpref t --testpref t --destdir bin",
        tmp_path,
    )
    limits = "--max-source-positions 40 --max-target-positions 40"
    out = train(tmp_path, "bin", "run", f"{TRANSFORMER} {limits} --max-update 1").out
    assert out.partition("begin training")[0].count("1 rows are over 40 tokens") == 4
    assert len(generate(tmp_path, "bin", "run/checkpoint_last.pt")) == 10


def test_coopgan_lstm_exports_as_fairseqs_lstm_lm(trained, tmp_path):
    run(f"coopgan export plain_gcn/checkpoint_last.pt --out {tmp_path}/out", trained)
    theirs = run(
        f"fairseq-generate plain {TASKS['lm']} --score-reference --path {tmp_path}/out/model.pt",
        trained,
    )
    ours = run(
        f"fairseq-generate plain {U} --score-reference --path plain_gcn/checkpoint_last.pt", trained
    )
    assert numbers(theirs) == pytest.approx(numbers(ours), abs=2e-4)
    assert "exists" in refusal(
        f"coopgan export plain_gcn/checkpoint_last.pt --out {tmp_path}/out", trained
    )
