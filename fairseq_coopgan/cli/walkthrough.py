"""What `coopgan demo` does: the commands that users type, at a size that takes a few minutes."""

import json
import random
import shlex
import subprocess
import sys
from collections import deque
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

import fairseq_coopgan
from fairseq_coopgan.cli.main import main as coopgan
from fairseq_coopgan.cli.tables import table
from fairseq_coopgan.data import grammar
from fairseq_coopgan.data.folder import Folder
from fairseq_coopgan.data.records import has_fields
from fairseq_coopgan.data.text import read_lines, write_lines
from fairseq_coopgan.errors import UserError, require
from fairseq_coopgan.metrics.unpaired import score_unpaired

MAX_LINES, SAMPLES, SHOWN = 30_000, 500, 3


class Stage(NamedTuple):
    name: str
    updates: int
    flags: str
    seconds: int = 0  # it stops here if the text or the machine is slow; 0 for no limit


class Plan(NamedTuple):
    size: int
    stages: tuple[Stage, ...]
    c_puct: float


GCN = "--criterion gcn_cooperative"
COOLED = Stage(
    "cooled",
    200,
    "--criterion sequence_cooling --lr-scheduler polynomial_decay --total-num-update 200 "
    "--lr 0.005",
)
# A small generator, stopped before it has learnt agreement, leaves D something to find.
GRAMMAR = Plan(
    32,
    (
        Stage("mle", 250, "--criterion cross_entropy --lr 0.01"),
        COOLED,
        Stage("jsd", 1000, "--criterion jsd_empirical --lr 0.01"),
        Stage("disc", 1500, f"{GCN} --gcn-freeze-generator --disc-lr 0.01"),
        Stage("gcn", 800, f"{GCN} --lr 0.001 --disc-lr 0.01 --gcn-samples-per-source 4"),
    ),
    c_puct=1.0,
)
OWN_TEXT = Plan(
    64,
    (
        Stage("mle", 2000, "--criterion cross_entropy --lr 0.01", seconds=30),
        COOLED._replace(seconds=30),
        Stage("jsd", 1000, "--criterion jsd_empirical --lr 0.005", seconds=15),
        Stage("disc", 600, f"{GCN} --gcn-freeze-generator", seconds=15),
        Stage("gcn", 300, f"{GCN} --lr 0.0005 --disc-warmup 0", seconds=15),
    ),
    c_puct=3.0,
)
STARTS_FROM = {"cooled": "mle", "jsd": "mle", "disc": "mle", "gcn": "disc"}
ROWS: dict[str, tuple[str, dict[str, Any]]] = {
    "MLE, sampled": ("mle/checkpoint_best.pt", {}),
    "MLE, at temperature 0.8": ("mle/checkpoint_best.pt", {"temperature": 0.8}),
    "sequence cooling, sampled": ("cooled/checkpoint_last.pt", {}),
    "MLE, MCTS with a constant D": (
        "disc/checkpoint_best.pt",
        {"search": "mcts", "disc_constant": True},
    ),
    "MLE, MCTS with the trained D": ("disc/checkpoint_best.pt", {"search": "mcts"}),
    "JSD, sampled": ("jsd/checkpoint_last.pt", {}),
    "GCN, sampled": ("gcn/checkpoint_last.pt", {}),
    "GCN, MCTS with the trained D": ("gcn/checkpoint_last.pt", {"search": "mcts"}),
}


def walk_through(file: Path | None, out: Path, tokenizer: str) -> None:
    require(not out.exists() or not any(out.iterdir()), f"--out {out} is in use; name a new folder")
    lines = _lines(file) if file else grammar.sentences(grammar.CORPUS_ROWS)
    out.mkdir(parents=True, exist_ok=True)
    write_lines(out / "text.txt", lines)
    command = ["prepare", "--train", str(out / "text.txt"), "--tokenizer", tokenizer]
    command += ["--max-length", "128", "--out", str(out / "bin")]
    command += [] if tokenizer.startswith("hf:") else ["--vocab-size", "5000"]
    print(f"$ coopgan {shlex.join(command)}", flush=True)
    require(coopgan(command) == 0, "the demo cannot use this text")
    plan = OWN_TEXT if file else GRAMMAR
    for stage in plan.stages:
        _train(stage, plan.size, out)
    _report(out, plan, is_grammar=file is None)


def _lines(file: Path) -> list[str]:
    require(
        not has_fields(file), f"{file}: the demo takes plain text; `coopgan prepare` reads this"
    )
    lines = [line for line in read_lines(file) if line]
    require(len(lines) >= 3, f"{file} has {len(lines)} lines of text; at least 3 are needed")
    if len(lines) > MAX_LINES:
        print(f"Using {MAX_LINES:,} of the {len(lines):,} lines.")
        return random.Random(1).sample(lines, MAX_LINES)
    return lines


def _train(stage: Stage, size: int, out: Path) -> None:
    start = ["--decoder-embed-dim", str(size), "--decoder-hidden-size", str(size)]
    if stage.name in STARTS_FROM:
        start = ["--finetune-from-model", str(out / STARTS_FROM[stage.name] / "checkpoint_best.pt")]
    flags = (
        "--user-dir fairseq_coopgan --task coopgan --arch coopgan_lstm --optimizer coopgan_adam "
        f"--batch-size 64 --max-update {stage.updates} {stage.flags}"
    )
    arguments = [str(out / "bin"), *flags.split(), *start, "--save-dir", str(out / stage.name)]
    print(f"\n$ fairseq-train {shlex.join(arguments)}", flush=True)
    every = stage.updates // 4  # by updates: an epoch of a short text is a single one
    arguments += (
        f"--stop-time-hours {stage.seconds / 3600:.6f} --log-format json --log-interval 10 --cpu "
        f"--validate-interval 9999 --save-interval 9999 --save-interval-updates {every} "
        "--keep-interval-updates 1 --no-epoch-checkpoints --distributed-world-size 1"
    ).split()
    _run_with_progress([sys.executable, "-m", "fairseq_cli.train", *arguments], stage, out)


def _run_with_progress(command: list[str], stage: Stage, out: Path) -> None:
    last: deque[str] = deque([""], maxlen=1)
    with (
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as job,
        (out / f"{stage.name}.log").open("w", encoding="utf-8") as log,
        tqdm(total=stage.updates, desc=stage.name, unit=" updates", mininterval=1) as bar,
    ):
        for line in job.stdout or ():
            log.write(line)
            last.append(line)
            if "| train_inner | " in line:
                bar.update(int(json.loads(line.split(" | ", 3)[3])["num_updates"]) - bar.n)
    if job.returncode:
        raise UserError(f"fairseq-train failed; see {log.name}: {last[0].strip()}")


def _report(out: Path, plan: Plan, is_grammar: bool) -> None:
    folder = Folder.open(out / "bin")
    tokenizer = folder.vocabularies()[1].tokenizer
    train, test = (list(tokenizer.split(folder.references(name)[0])) for name in ("train", "test"))
    rows = [["", *["grammatical"] * is_grammar, "BLEU-4", "self-BLEU-4", "distinct", "copied"]]
    for name, (checkpoint, options) in ROWS.items():
        print(f"\n{name}:", flush=True)
        options = {**options, "mcts_c_puct": plan.c_puct} if "search" in options else options
        generator = fairseq_coopgan.load(out / checkpoint, device="cpu")
        samples = generator.generate(num_samples=SAMPLES, max_len_b=max(map(len, train)), **options)
        print(*(f"  {sample}" for sample in samples[:SHOWN]), sep="\n")
        scores = score_unpaired(list(tokenizer.split(samples)), test, train)
        grammatical = [f"{sum(map(grammar.is_grammatical, samples)) / SAMPLES:.1%}"] * is_grammar
        bleus = [f"{scores[key]:.3f}" for key in ("bleu4", "self_bleu4")]
        rows.append(
            [name, *grammatical, *bleus, *(f"{scores[k]:.1%}" for k in ("distinct", "copied"))]
        )
    print(
        f"\n{table(rows)}\n\n{SAMPLES} samples a row, against {len(test):,} held-out lines; ",
        end="",
    )
    print(f"MCTS with --mcts-c-puct {plan.c_puct:g}. Checkpoints and logs are in {out}.")
