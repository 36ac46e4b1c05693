"""`coopgan`: what fairseq has no command for."""

import argparse
import sys
from collections.abc import Sequence

from fairseq_coopgan.cli import corpus, demo, export, prepare, report, score, sweep
from fairseq_coopgan.errors import UserError


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="coopgan", description="Helpers for fairseq_coopgan.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (prepare, score, sweep, export, corpus, report, demo):
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    args = parser.parse_args(arguments)
    try:
        args.run(args)
    except (UserError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
