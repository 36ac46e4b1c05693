"""Metrics, and whole commands with their start-up."""

import itertools
import shutil
from collections.abc import Iterator

from benchmarks.fixtures import Fixtures
from benchmarks.timing import PLUGIN, Row, command, median_time, timed
from fairseq_coopgan.data.text import write_lines
from fairseq_coopgan.metrics.unpaired import ORDERS, score_unpaired


def bleu(fixtures: Fixtures) -> Iterator[Row]:
    from fast_bleu import BLEU, SelfBLEU

    samples = [line.split() for line in fixtures.lines("news")[:5000]]
    references = [line.split() for line in fixtures.lines("news_test")]
    weights = {n: (1 / n,) * n for n in ORDERS}

    def peer() -> None:
        BLEU(references, weights, smoothing_func=0).get_score(samples)
        SelfBLEU(samples, weights, smoothing_func=0).get_score()

    seconds = median_time(lambda: score_unpaired(samples, references))
    yield Row("5,000 against 10,000", seconds, "fast-bleu", timed(peer))


def _write(fixtures: Fixtures, name: str, corpus: str, count: int) -> None:
    """Past the corpus's end, its lines come again with another number in front."""
    lines = fixtures.lines(corpus)
    rounds = (f"{number} {line}" for number in itertools.count() for line in lines)
    write_lines(fixtures.folder / name, itertools.islice(rounds, count))


def prepare(fixtures: Fixtures) -> Iterator[Row]:
    for count in (1000, 100_000, 1_000_000):
        _write(fixtures, "big.txt", "coco", count)
        ours = command("coopgan prepare --train big.txt --out big", fixtures.folder)
        shutil.rmtree(fixtures.folder / "big")
        stock = command(
            "fairseq-preprocess --only-source --trainpref big.txt --destdir big", fixtures.folder
        )
        shutil.rmtree(fixtures.folder / "big")
        more = {"megabytes": ours.megabytes}
        yield Row(f"{count:,} lines", ours.seconds, "fairseq-preprocess", stock.seconds, more)


def score(fixtures: Fixtures) -> Iterator[Row]:
    yield Row("coopgan --help", command("coopgan --help", fixtures.folder).seconds)
    for count in (100, 10_000, 100_000):
        for name, corpus in (("a.txt", "news"), ("b.txt", "news_test")):
            _write(fixtures, name, corpus, count)
        ours = command("coopgan score a.txt --refs b.txt", fixtures.folder)
        yield Row(f"{count:,} lines", ours.seconds, more={"megabytes": ours.megabytes})
        if count <= 10_000:
            seconds = command("coopgan score a.txt --refs b.txt --paired", fixtures.folder).seconds
            peers = (
                "sacrebleu b.txt -i a.txt -m bleu chrf",
                "python -m rouge_score.rouge --target_filepattern=b.txt --use_stemmer "
                "--prediction_filepattern=a.txt --output_filename=rouge.csv "
                "--rouge_types=rouge1,rouge2,rougeL,rougeLsum",
            )
            baseline = sum(command(peer, fixtures.folder).seconds for peer in peers)
            yield Row(f"{count:,} lines, --paired", seconds, "sacrebleu and rouge-score", baseline)


def generate(fixtures: Fixtures) -> Iterator[Row]:
    checkpoint = fixtures.coco_lstm()
    generator = fixtures.load(checkpoint)
    sizes = {"sample": (10, 20_000), "beam": (10, 500), "das": (10, 500)}
    for search, counts in (sizes | dict.fromkeys(("mcts", "smc", "rerank"), (10, 3000))).items():
        for count in counts:
            flags = (
                f"--path {checkpoint} --search {search} --num-samples {count} --output-file out.txt"
            )
            seconds = command(f"fairseq-generate coco {PLUGIN} {flags}", fixtures.folder).seconds
            in_python = timed(lambda n=count, s=search: generator.generate(num_samples=n, search=s))
            yield Row(f"{search}, {count:,} texts", seconds, more={"seconds_in_python": in_python})
    for count in (100, 5000):
        line = f"coopgan sweep coco {checkpoint} --num-samples {count} --out curves"
        yield Row(f"sweep, 7 points of {count:,}", command(line, fixtures.folder).seconds)


ALL = {f.__name__: f for f in (bleu, prepare, score, generate)}
