#!/usr/bin/env python
"""Measures the plugin beside a baseline, on one thread. docs/performance.md has the method."""

import argparse
import json
import os
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false", LOGLEVEL="INFO")


def main() -> None:
    from benchmarks import commands, scaling, searches, training
    from benchmarks.fixtures import Fixtures

    from fairseq_coopgan.compat.allocator import keep_freed_memory

    everything = {**searches.ALL, **training.ALL, **commands.ALL, **scaling.ALL}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(everything))
    parser.add_argument("--json", action="store_true", help="print a JSON object a line")
    parser.add_argument("--data", type=Path, help="the corpora (default: generated stand-ins)")
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="models are kept here")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"], help="for searches")
    parser.add_argument("--bf16", action="store_true", help="for searches, on both sides")
    args = parser.parse_args()
    if unknown := set(args.names) - set(everything):
        parser.error(f"unknown: {', '.join(unknown)}")
    keep_freed_memory()  # or the baselines' times depend on what ran before them
    fixtures = Fixtures(args.data, args.runs, args.device, args.bf16)
    for name in args.names or everything:
        for row in everything[name](fixtures):
            figures = {"benchmark": name, "data": fixtures.data_name, **row.figures()}
            print(json.dumps(figures) if args.json else row.describe(name), flush=True)


if __name__ == "__main__":
    main()
