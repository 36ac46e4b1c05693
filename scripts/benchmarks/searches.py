"""MCTS and sampling, through `fairseq_coopgan.load` and `fairseq-generate`."""

import re
import statistics
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from fairseq import checkpoint_utils
from fairseq.dataclass.configs import GenerationConfig
from fairseq.tasks import FairseqTask

from benchmarks import baselines
from benchmarks.fixtures import Fixtures
from benchmarks.timing import PLUGIN, Row, command, median_time, timed
from fairseq_coopgan.data.folder import Folder
from fairseq_coopgan.data.text import read_lines
from fairseq_coopgan.export import export
from fairseq_coopgan.metrics.paired import PairedScorer
from fairseq_coopgan.metrics.significance import compare
from fairseq_coopgan.models.cache import NodeCache

LENGTH, PROMPT_WORDS, QUESTIONS = 20, 4, 96


def rows_a_token(work: Callable[[], object], tokens: int) -> dict[str, float]:
    """How many rows each network evaluates for an emitted token. Lock-step has 50 of each."""
    rows: Counter[int] = Counter()
    start, extend, roles = NodeCache.start, NodeCache.extend, {}

    def counted_start(cache: Any, inputs: Any) -> Any:
        roles[id(cache)] = rows["starts"] % 2  # a search starts the generator, then D
        rows["starts"] += 1
        return start(cache, inputs)

    def counted_extend(cache: Any, nodes: Any, new: Any) -> Any:
        rows[roles[id(cache)]] += len(nodes)
        return extend(cache, nodes, new)

    with patch.multiple(NodeCache, start=counted_start, extend=counted_extend):
        work()
    return {"generator_calls_a_token": rows[0] / tokens, "d_calls_a_token": rows[1] / tokens}


def _gpt2(fixtures: Fixtures, checkpoint: Path, rows: int) -> Iterator[Row]:
    """Each prompt has four tokens, and exactly LENGTH more follow."""
    generator = fixtures.load(checkpoint)
    codec = generator.task.codec
    starts = (
        codec.decode(ids[:PROMPT_WORDS])
        for ids in codec.encode(fixtures.lines("news_test")[:500], False)
    )
    prompts = [
        p for p in dict.fromkeys(starts) if len(codec.encode([p], False)[0]) == PROMPT_WORDS + 1
    ][:rows]
    options = {
        "search": "mcts",
        "mcts_pick": "visits",
        "min_len": LENGTH,
        "max_len_b": PROMPT_WORDS + LENGTH,
    }
    baseline = baselines.gpt2_lock_step(generator.model.network.model, rows, LENGTH)
    generator.generate(prompts, **options, mcts_rounds=2)
    for name, more in (("early stop", {}), ("all 50 rounds", {"mcts_no_early_stop": True})):

        def search(more: dict[str, bool] = more) -> None:
            generator.generate(prompts, **options, **more)

        calls = rows_a_token(search, rows * LENGTH)
        yield Row(f"batch {rows}, {name}", timed(search), "lock-step", baseline, calls)


def mcts_gpt2(fixtures: Fixtures) -> Iterator[Row]:
    return _gpt2(fixtures, fixtures.distilgpt2(), rows=8)


def mcts_small(fixtures: Fixtures) -> Iterator[Row]:
    return _gpt2(fixtures, fixtures.small_gpt2(), rows=32)


def mcts_t5(fixtures: Fixtures) -> Iterator[Row]:
    """The seconds that fairseq-generate reports, which leave out loading."""
    data, checkpoint = fixtures.questions()
    everything = Folder.open(data).references("test")
    shards = max(2, len(everything[0]) // QUESTIONS)
    flags = f"--max-len-b 48 --quiet --distributed-world-size {shards} --output-file t5.txt"
    flags += " --cpu" * (fixtures.device == "cpu") + " --bf16" * fixtures.bf16

    def decode(search: str) -> tuple[float, list[str], str]:
        line = f"fairseq-generate {data} {PLUGIN} --path {checkpoint} {flags} {search}"
        output = command(line, fixtures.folder).output
        seconds = float(re.findall(r"tokens\) in ([\d.]+)s", output)[0])
        return seconds, read_lines(fixtures.folder / "t5.txt.0"), output

    beam, outputs, _ = decode("--search beam --beam 5")
    generator, scorer = fixtures.load(checkpoint), PairedScorer([everything[0][: len(outputs)]])
    sources = _sources(data, generator, len(outputs))
    found = {}
    for name, flag in (("all 50 rounds", "--mcts-no-early-stop"), ("early stop", "")):
        seconds, outputs, _ = decode(f"--search mcts {flag}")
        found[name] = (
            scorer.statistics(outputs)["bleu"],
            generator.score(outputs, sources, "discriminator"),
        )
        more = {"bleu": found[name][0].score(), "mean_d": statistics.mean(found[name][1])}
        if not flag:
            (bleu, d), (full_bleu, full_d) = found["early stop"], found["all 50 rounds"]
            gain, gaps = compare(bleu, full_bleu), [a - b for a, b in zip(d, full_d, strict=True)]
            more |= {"bleu_gain_low": gain.low, "bleu_gain_high": gain.high}
            more |= {"d_gain_margin": 1.96 * statistics.stdev(gaps) / len(gaps) ** 0.5}
        tokens = sum(map(len, generator.task.codec.encode(outputs[:16], False)))
        options = {"search": "mcts", "max_len_b": 48, "mcts_no_early_stop": bool(flag)}
        more |= rows_a_token(lambda o=options: generator.generate(sources[:16], **o), tokens)
        yield Row(f"{len(outputs)} questions, {name}", seconds, "beam 5", beam, more)
    for search in ("das", "smc", "rerank"):
        yield Row(search, decode(f"--search {search}")[0], "beam 5", beam)


def _sources(data: Path, generator: Any, count: int) -> list[str]:
    from fairseq.data.data_utils import load_indexed_dataset

    rows = load_indexed_dataset(str(Folder.open(data).prefix("test", 0)))
    return [generator.task.codec.decode(rows[i].tolist()) for i in range(count)]


def mcts_lstm(fixtures: Fixtures) -> Iterator[Row]:
    generator, length, rows = fixtures.load(fixtures.coco_lstm()), 13, 1000

    def search() -> None:
        generator.generate(num_samples=rows, search="mcts", min_len=length, max_len_b=length)

    baseline = baselines.lstm_lock_step(generator.model.network.embed.weight, rows, length)
    calls = rows_a_token(search, rows * length)
    yield Row("1,000 samples", median_time(search), "lock-step", baseline, calls)


def sampling(fixtures: Fixtures) -> Iterator[Row]:
    """The baseline runs the same weights, exported as fairseq's own lstm_lm."""
    checkpoint, rows, folder = fixtures.small_lstm(), 64, fixtures.folder / "oracle_stock"
    if not folder.exists():
        export(checkpoint, folder)
    generator = fixtures.load(checkpoint)
    models, _, task = checkpoint_utils.load_model_ensemble_and_task([str(folder / "model.pt")])
    models[0].to(generator.model.network.embed.weight)
    sample = {"net_input": {"src_tokens": torch.full((rows, 1), 2, device=fixtures.device)}}
    for name, nucleus in (("64 x 20", {}), ("64 x 20, top-p 0.9", {"sampling_topp": 0.9})):
        options = {"sampling": True, "beam": 1, "min_len": LENGTH, "max_len_b": LENGTH, **nucleus}
        stock = FairseqTask.build_generator(task, models, GenerationConfig(**options))
        baseline = median_time(lambda s=stock: s.generate(models, sample), 9)
        seconds = median_time(lambda o=options: generator.generate(num_samples=rows, **o), 9)
        yield Row(name, seconds, "SequenceGenerator", baseline)


ALL = {f.__name__: f for f in (mcts_gpt2, mcts_small, mcts_t5, mcts_lstm, sampling)}
