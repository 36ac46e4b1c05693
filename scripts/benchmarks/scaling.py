"""Peak memory, and how a search grows with its job."""

import re
import tracemalloc
from collections.abc import Iterator
from typing import Any
from unittest.mock import patch

from benchmarks.fixtures import Fixtures
from benchmarks.searches import rows_a_token
from benchmarks.timing import PLUGIN, Row, command, median_time
from fairseq_coopgan.data.text import write_lines
from fairseq_coopgan.models.cache import NodeCache


def memory(fixtures: Fixtures) -> Iterator[Row]:
    """The whole process, with both networks. Sources are cut to 512 tokens."""
    data, checkpoint = fixtures.questions()
    lines = fixtures.lines("news")
    write_lines(
        fixtures.folder / "long.txt", (" ".join(lines[i : i + 60]) for i in range(0, 480, 60))
    )
    flags = "--input long.txt --buffer-size 8 --batch-size 8 --max-source-positions 512 --cpu"
    flags += " --search mcts --min-len 127 --max-len-b 127"
    run = command(
        f"fairseq-interactive {data} {PLUGIN} --path {checkpoint} {flags}", fixtures.folder
    )
    seconds = float(re.findall(r"translation time: ([\d.]+)", run.output)[0])
    yield Row("T5-small, 512 to 128 tokens, batch 8", seconds, more={"megabytes": run.megabytes})


def _search_megabytes(search: Any) -> float:
    """The steppers' pools, and the peak of the tree's arrays."""
    pools, grow = {}, NodeCache._grow

    def watched(cache: Any, *args: Any) -> None:
        grow(cache, *args)
        pools[id(cache)] = cache.states.nbytes

    with patch.object(NodeCache, "_grow", watched):
        tracemalloc.start()
        search()
        tree = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return (tree + sum(pools.values())) / 2**20


def scaling(fixtures: Fixtures) -> Iterator[Row]:
    prompts = list(
        dict.fromkeys(" ".join(line.split()[:3]) for line in fixtures.lines("news_test"))
    )
    for model, checkpoint in (
        ("LSTM", fixtures.coco_lstm()),
        ("Transformer", fixtures.small_gpt2()),
    ):
        generator, base = fixtures.load(checkpoint), None
        jobs = {
            "": (20, 30, 8),
            "rounds": (200, 30, 8),
            "length": (20, 300, 8),
            "batch": (20, 30, 80),
        }
        for name, (rounds, length, rows) in jobs.items():
            options = {"mcts_rounds": rounds, "min_len": length, "max_len_b": 4 + length}

            def search(
                generator: Any = generator, rows: int = rows, options: Any = options
            ) -> None:
                generator.generate(prompts[:rows], search="mcts", **options)

            seconds, megabytes = median_time(search, repeats=1), _search_megabytes(search)
            calls = sum(rows_a_token(search, 1).values())
            base = base or (seconds, megabytes, calls)
            if name:
                more = {"memory_ratio": megabytes / base[1], "model_calls_ratio": calls / base[2]}
                yield Row(f"{model}, 10 x the {name}", seconds, "the base job", base[0], more)


ALL = {f.__name__: f for f in (memory, scaling)}
