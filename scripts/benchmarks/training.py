"""Updates, timed inside `fairseq-train` by its own log."""

import json
import shutil
import statistics
from collections.abc import Iterator
from typing import Any

from benchmarks import baselines
from benchmarks.fixtures import Fixtures
from benchmarks.timing import Row, command
from fairseq_coopgan.data.folder import Folder

GCN = "--criterion gcn_cooperative --disc-warmup 0 --lr 0.0002 --gcn-proposal"
Log = dict[str, Any]
PLAIN = "a plain MLE update"


def stretches(fixtures: Fixtures, data: str, flags: str, updates: int, count: int) -> list[Log]:
    """The log of each stretch of `updates`, after a first that is left out. Batching counts too."""
    shutil.rmtree(fixtures.folder / "timed", ignore_errors=True)
    flags += f" --max-update {(count + 1) * updates} --log-interval {updates} --log-format json"
    training = fixtures.training(data, "timed", f"{flags} --no-save --cpu")
    lines = command(training, fixtures.folder).output.splitlines()
    logs = [json.loads(line.split(" | ", 3)[3]) for line in lines if "| train_inner |" in line]
    return [{**log, "seconds": float(log["wpb"]) / float(log["wps"])} for log in logs[1:]]


def update_seconds(
    fixtures: Fixtures, data: str, flags: str, updates: int, count: int = 5
) -> float:
    return statistics.median(
        log["seconds"] for log in stretches(fixtures, data, flags, updates, count)
    )


def _plain(fixtures: Fixtures) -> float:
    symbols = len(Folder.open(fixtures.folder / "oracle").vocabularies()[1])
    return baselines.mle_update(symbols, width=32, rows=64, length=20)


def jsd_update(fixtures: Fixtures) -> Iterator[Row]:
    flags = f"--criterion jsd_empirical --finetune-from-model {fixtures.small_lstm()}"
    yield Row(
        "LSTM 32, 64 x 20", update_seconds(fixtures, "oracle", flags, 100), PLAIN, _plain(fixtures)
    )


def gcn_update(fixtures: Fixtures) -> Iterator[Row]:
    start = f"--finetune-from-model {fixtures.small_lstm()}"
    for proposal, updates in (("generator", 15), ("nucleus", 15), ("mcts", 3)):
        seconds = update_seconds(fixtures, "oracle", f"{start} {GCN} {proposal}", updates)
        yield Row(proposal, seconds, PLAIN, _plain(fixtures))


def cooling_update(fixtures: Fixtures) -> Iterator[Row]:
    flags = f"--criterion sequence_cooling --finetune-from-model {fixtures.small_lstm()}"
    seconds = update_seconds(fixtures, "oracle", flags, 10)
    yield Row("LSTM 32, 64 x 20", seconds, PLAIN, _plain(fixtures))


def seqgan_update(fixtures: Fixtures) -> Iterator[Row]:
    data = fixtures.prepare("oracle_fixed", "oracle", "--fixed-length 20")
    symbols = len(Folder.open(fixtures.folder / data).vocabularies()[1])
    flags = "--criterion seqgan --disc-warmup 0 --decoder-embed-dim 32 --decoder-hidden-size 32"
    for dim in (100, 25):
        seconds = update_seconds(fixtures, data, f"{flags} --disc-dim {dim}", 1, count=2)
        plain = baselines.seqgan_update(symbols, width=32, rows=64, length=20, dim=dim)
        yield Row(f"16 roll-outs, --disc-dim {dim}", seconds, "the plain loop", plain)


def proposals(fixtures: Fixtures) -> Iterator[Row]:
    """Each of GCN's proposals draws as many rows: SMC has fewer sources, with several particles."""
    coco, (questions, t5) = fixtures.coco_lstm(), fixtures.questions()
    jobs = {
        "COCO": ("coco", f"--finetune-from-model {coco}", 64, 8, (10, 5)),
        "questions": (
            str(questions),
            f"--arch coopgan_hf --finetune-from-model {t5}",
            16,
            4,
            (1, 2),
        ),
    }
    for name, (data, start, rows, particles, length) in jobs.items():
        few = f"--batch-size {rows // particles}"
        variants = [f"{kind} --batch-size {rows}" for kind in ("generator", "nucleus", "mcts")]
        variants += [f"smc --smc-particles {particles} {few}"]
        variants += [f"generator --gcn-samples-per-source {particles} {few}"]
        for variant in variants:
            logs = stretches(fixtures, data, f"{start} {GCN} {variant} --lr 0.00002", *length)
            seconds, ess = (
                statistics.fmean(float(log[k]) for log in logs) for k in ("seconds", "ess")
            )
            yield Row(
                f"{name}, {variant}", seconds, more={"ess": ess, "ess_a_second": ess / seconds}
            )


def transformer_updates(fixtures: Fixtures) -> Iterator[Row]:
    """Every criterion on fairseq's Transformer, beside stock fairseq's own task and criterion."""
    data = fixtures.prepare("news", "news")
    flags = "--arch transformer_lm --decoder-layers 3 --decoder-attention-heads 4"
    flags += " --batch-size 24 --lr 0.0005"
    flags += " --decoder-ffn-embed-dim 768 " + " ".join(
        f"--decoder-{n}-dim 192" for n in ("embed", "input", "output")
    )
    stock = (
        f"{flags} --task language_modeling --sample-break-mode eos --optimizer adam --num-workers 0"
    )
    baseline = update_seconds(fixtures, data, stock, 3)
    flags += (
        f" --finetune-from-model {fixtures.train(data, 'news_mle', f'{flags} --max-update 150')}"
    )
    criterions = {name: f"--criterion {name}" for name in ("cross_entropy", "jsd_empirical")}
    criterions |= {f"GCN with {name}": f"{GCN} {name}" for name in ("generator", "nucleus", "mcts")}
    for name, criterion in criterions.items():
        seconds = update_seconds(fixtures, data, f"{flags} {criterion}", 1 if "mcts" in name else 3)
        yield Row(name, seconds, "a stock MLE update", baseline)


ALL = {
    f.__name__: f
    for f in (jsd_update, gcn_update, cooling_update, seqgan_update, proposals, transformer_updates)
}
