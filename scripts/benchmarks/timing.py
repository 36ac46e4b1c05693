"""Clocks, and the row that every benchmark yields."""

import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import torch

PLUGIN = "--user-dir fairseq_coopgan --task coopgan"


@dataclass
class Row:
    work: str
    seconds: float
    baseline: str = ""
    baseline_seconds: float | None = None
    more: dict[str, float] = field(default_factory=dict)

    def figures(self) -> dict[str, Any]:
        compared = {}
        if self.baseline_seconds:
            compared = {"baseline": self.baseline, "baseline_seconds": self.baseline_seconds}
            compared["ratio"] = self.seconds / self.baseline_seconds
        return {"work": self.work, "seconds": self.seconds, **compared, **self.more}

    def describe(self, name: str) -> str:
        text = f"{name}: {self.work}: {self.seconds:.4g} s"
        if self.baseline_seconds:
            ratio = self.seconds / self.baseline_seconds
            text += f" = {ratio:.3g} x {self.baseline} ({self.baseline_seconds:.4g} s)"
        return text + "".join(f"; {key} {value:.4g}" for key, value in self.more.items())


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def median_time(work: Callable[[], object], repeats: int = 3) -> float:
    """After one run to warm up."""
    work()
    return statistics.median(timed(work) for _ in range(repeats))


class Finished(NamedTuple):
    seconds: float
    megabytes: float  # peak resident memory
    output: str


# A child's peak memory starts from its parent's, so a small process stands between the two.
MEASURE = (
    "import resource, subprocess, sys, time; start = time.perf_counter();"
    "status = subprocess.call(sys.argv[1:]);"
    "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss);"
    "sys.exit(status)"
)


def command(line: str, cwd: Path) -> Finished:
    """Run an installed command, start-up included."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with tempfile.TemporaryFile("w+", encoding="utf-8") as log:
        status = subprocess.call(
            [sys.executable, "-c", MEASURE, *shlex.split(line)],
            cwd=cwd,
            env={**os.environ, "PATH": path},
            stdout=log,
            stderr=log,
        )
        log.seek(0)
        output = log.read()
    if status:
        sys.exit(f"{line}\n{output[-3000:]}")
    seconds, kilobytes = output.splitlines()[-1].split()[-2:]
    return Finished(float(seconds), int(kilobytes) / 1024, output)
