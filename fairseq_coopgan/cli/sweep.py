"""Draw quality against diversity over temperatures, for checkpoints without a source."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, help="the data folder")
    add("checkpoints", type=Path, nargs="+")
    add("--out", type=Path, required=True, help="a folder for sweep.csv and sweep.png")
    add("--search", nargs="+", choices=["sample", "mcts"], default=["sample"])
    add("--temperatures", type=float, nargs="+", default=[0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 1.1])
    add("--num-samples", type=int, default=1000, help="for each point (1000)")
    add("--split", default="valid", choices=["valid", "test"], help="the references (valid)")
    add("--seed", type=int, default=1)


def run(args: Namespace) -> None:
    from fairseq_coopgan.cli.curves import Point, Sweep, plot, write_csv
    from fairseq_coopgan.cli.tables import table

    sweep = Sweep(args.data, args.split, args.num_samples, args.seed)
    args.out.mkdir(parents=True, exist_ok=True)
    points = [*sweep.models(args.checkpoints, args.search, args.temperatures), sweep.real_text()]
    write_csv(points, args.out / "sweep.csv")
    plot(points, args.out / "sweep.png")
    rows = [
        [p.system, *(f"{x:.3f}" if isinstance(x, float) else x or "" for x in p[1:])]
        for p in points
    ]
    print(table([Point._fields, *rows]))
