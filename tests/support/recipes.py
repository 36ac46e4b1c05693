import csv
import os
import shlex
import subprocess
from pathlib import Path

from support.commands import BIN

RECIPES = Path(__file__).parents[2] / "recipes"


def attempt(name, out, flags=""):
    environment = {"PATH": f"{BIN}:{os.environ['PATH']}", "OMP_NUM_THREADS": "1"}
    environment |= {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    command = [RECIPES / name / "run.sh", "--scale", "smoke", "--out", out, *shlex.split(flags)]
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=600
    )


def smoke(name, out, flags=""):
    """The stages that ran."""
    result = attempt(name, out, flags)
    assert result.returncode == 0, result.stdout[-1000:] + result.stderr[-3000:]
    return [line[1 : line.index("]")] for line in result.stdout.splitlines() if line[:1] == "["]


def cells(out):
    with (out / "report/results.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))
