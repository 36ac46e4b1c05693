import csv
import os
import shlex
import subprocess
from pathlib import Path

from support.commands import BIN
from support.preloaded import preloaded_commands

RECIPES = Path(__file__).parents[2] / "recipes"


def attempt(name, out, flags=""):
    command = [RECIPES / name / "run.sh", "--scale", "smoke", "--out", out, *shlex.split(flags)]
    with preloaded_commands() as folder:
        folders = [BIN] if "--nodes" in flags else [folder, BIN]  # torchrun sets the environment
        environment = {"PATH": ":".join(map(str, [*folders, os.environ["PATH"]]))}
        environment["OMP_NUM_THREADS"] = "1"
        environment |= {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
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
