"""Runs the real commands, each in a process of its own, forked with fairseq already imported."""

import atexit
import gc
import importlib
import json
import logging
import multiprocessing
import os
import shlex
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

U = "--user-dir fairseq_coopgan --task coopgan"
BIN = Path(sys.executable).parent
SERVER = multiprocessing.get_context("forkserver")
SERVER.set_forkserver_preload(
    ["fairseq", "numba", "scipy.special", "torch._dynamo", "transformers.modeling_utils"]
)


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def stats(self, tag):
        """The JSON lines that fairseq logged under `tag`, without the tag in their keys."""
        lines = [line.split(" | ", 3) for line in self.out.splitlines() if f" | {tag} | {{" in line]
        rows = [json.loads(line[3]) for line in lines]
        return [{k.removeprefix(f"{tag}_"): float(v) for k, v in row.items()} for row in rows]

    def column(self, letter):
        """The last field of fairseq's `H-3` or `D-3` lines, by id."""
        rows = [line.split("\t") for line in self.out.split("\n") if line.startswith(f"{letter}-")]
        return [row[-1] for row in sorted(rows, key=lambda row: int(row[0][2:]))]


def _child(arguments, cwd, streams, environment, prepare):
    gc.freeze()  # or each collection would copy all that was imported
    os.chdir(cwd)
    os.environ.update(environment)
    for descriptor, name in ((1, "out"), (2, "err")):
        os.dup2(os.open(f"{streams}/{name}", os.O_WRONLY | os.O_CREAT), descriptor)
    logging.root.handlers.clear()  # as before fairseq is imported
    sys.argv, status = arguments, 1
    if prepare:
        prepare()
    try:
        if arguments[0] == "coopgan":
            status = importlib.import_module("fairseq_coopgan.cli.main").main()
        else:
            name = arguments[0].removeprefix("fairseq-").replace("-", "_")
            importlib.import_module(f"fairseq_cli.{name}").cli_main()
            status = 0
    except Exception as error:
        sys.last_value = error
        sys.excepthook(*sys.exc_info())
    atexit._run_exitfuncs()
    sys.exit(status)


def attempt(command, cwd, prepare=None, **environment):
    """`prepare` is called in the new process."""
    with tempfile.TemporaryDirectory() as streams:
        process = SERVER.Process(
            target=_child, args=(shlex.split(command), cwd, streams, environment, prepare)
        )
        process.start()
        process.join(300)
        process.kill()
        return Result(process.exitcode, *(Path(streams, n).read_text() for n in ("out", "err")))


def run(command, cwd, **environment):
    result = attempt(command, cwd, **environment)
    assert result.status == 0, f"{command}\n{result.out[-1500:]}\n{result.err[-4000:]}"
    return result


def refusal(command, cwd, prepare=None):
    """The one line with which a command refuses."""
    result = attempt(command, cwd, prepare)
    assert result.status != 0 and "Traceback" not in result.err, result.err[-4000:]
    assert result.err.splitlines()[-1].startswith("error: ")
    return result.err.splitlines()[-1]


def training(data, save_dir, flags, task=U):
    """A later flag overrides an earlier one."""
    own = "--arch coopgan_lstm --optimizer coopgan_adam" * ("--user-dir" in task)
    return (
        f"fairseq-train {data} {task} {own} --lr 0.01 --cpu "
        f"--batch-size 16 --log-format json --no-epoch-checkpoints --save-dir {save_dir} {flags}"
    )


def train(cwd, data, save_dir, flags, task=U):
    return run(training(data, save_dir, flags, task), cwd)


def generate(cwd, data, checkpoint, flags="", command="fairseq-generate"):
    """The lines of `--output-file`."""
    with tempfile.TemporaryDirectory() as folder:
        run(f"{command} {data} {U} --cpu --path {checkpoint} --output-file {folder}/o {flags}", cwd)
        return Path(folder, "o").read_text().split("\n")[:-1]


def write(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path
