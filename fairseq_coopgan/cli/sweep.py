"""Draw quality against diversity over temperatures, for checkpoints without a source."""

import contextlib
import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from fairseq_coopgan.atomic import published
from fairseq_coopgan.cli.tables import table
from fairseq_coopgan.errors import require

SEARCHES = ["sample", "beam", "mcts", "smc", "das", "rerank"]


def add_arguments(parser: ArgumentParser) -> None:
    add, temperature = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add("data", type=Path, help="the data folder")
    add("checkpoints", type=Path, nargs="+")
    add("--out", type=Path, required=True, help="a folder for sweep.csv, .json and .png")
    add("--search", nargs="+", choices=SEARCHES, default=["sample"])
    add("--option", action="append", metavar="NAME=VALUE", help="of the search: mcts_c_puct=1")
    temperature("--temperatures", type=float, nargs="+", default=[0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.1])
    temperature(
        "--same-diversity-as",
        type=Path,
        metavar="FOLDER",
        help="find the temperature that matches that sweep",
    )
    add("--num-samples", type=int, default=1000, help="for each point (1000)")
    add("--split", default="valid", choices=["valid", "test"], help="the references (valid)")
    add("--oracle", type=Path, metavar="FILE", help="an oracle's .npz file, for NLL_oracle")
    add(
        "--axes",
        choices=["bleu", "oracle", "lm", "grammar"],
        help="default: oracle if there is one, else bleu",
    )
    add("--reverse-lm", action="store_true", help="add that score, whatever the axes")
    add("--seed", type=int, default=1)


def run(args: Namespace) -> None:
    from tqdm import tqdm

    from fairseq_coopgan.evaluation.plots import AXES, quality_against_diversity
    from fairseq_coopgan.evaluation.point import main_point, read_points, write_points
    from fairseq_coopgan.evaluation.sweep import Settings, Sweep

    options = dict(map(_option, args.option or ()))
    is_plain = args.search == ["sample"] and not {"sampling_topp", "sampling_topk"} & set(options)
    axes = args.axes or ("oracle" if args.oracle and is_plain else "bleu")
    require(axes != "oracle" or args.oracle, "--axes oracle needs --oracle FILE")
    require(
        AXES[axes].diversity != "entropy" or is_plain,
        f"--axes {axes} needs plain sampling, whose entropy is known",
    )
    other = args.same_diversity_as and main_point(read_points(args.same_diversity_as))
    args.out.mkdir(parents=True, exist_ok=True)
    extras = {*AXES[axes][:2], *["reverse_lm"] * args.reverse_lm}
    settings = Settings(args.split, args.num_samples, args.seed, args.oracle, extras, options)
    sweep, series = Sweep(args.data, settings), {}
    for checkpoint in args.checkpoints:
        generator = sweep.load(checkpoint)
        for search in args.search:
            system, temperatures = f"{search}: {checkpoint}", sorted(map(float, args.temperatures))
            if other:
                temperatures = [sweep.temperature_like(generator, search, other)]
            progress = tqdm(temperatures, system, disable=None)
            series[system] = [sweep.point(system, generator, search, t) for t in progress]
    real = sweep.real_text()
    series[real.system] = [real]

    points = [point for curve in series.values() for point in curve]
    with published(args.out / "sweep.png") as draft:
        title = "Quality against diversity, by temperature"
        draft.write_bytes(quality_against_diversity(series, AXES[axes], title))
    write_points(points, args.out)
    names = [name + suffix for name in AXES[axes][1::-1] for suffix in ("", "_margin")]
    names += ["reverse_lm"] * (args.reverse_lm and axes != "lm")
    names = ["system", "temperature", "samples", *names, "distinct", "copied"]
    cells = ([getattr(point, name) for name in names] for point in points)
    print(
        table(
            [
                names,
                *([f"{x:.3f}" if isinstance(x, float) else x or "" for x in row] for row in cells),
            ]
        )
    )


def _option(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    require(equals, f"--option {text}: write NAME=VALUE")
    with contextlib.suppress(json.JSONDecodeError):  # else it is a word
        value = json.loads(value)
    return name.replace("-", "_"), value
