"""fairseq's commands catch nothing, so a mistake in the options would end in a traceback."""

import functools
import sys
from types import TracebackType
from typing import Any

from fairseq.distributed import utils as distributed_utils

from fairseq_coopgan.errors import UserError


def _message(error: BaseException | None) -> str | None:
    while error is not None and not isinstance(error, UserError):
        error = error.__context__
    return None if error is None else f"error: {error}"


@functools.cache
def print_user_errors_briefly() -> None:
    print_traceback = sys.excepthook

    def report(
        kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        if message := _message(error):
            print(message, file=sys.stderr)
        else:
            print_traceback(kind, error, trace)

    sys.excepthook = report


@functools.cache
def exit_before_hydra_sees_user_errors() -> None:
    """Hydra prints its own traceback."""
    call_main = distributed_utils.call_main

    def call_or_exit(*args: Any, **options: Any) -> None:
        try:
            call_main(*args, **options)
        except Exception as error:
            if message := _message(error):
                sys.exit(message)
            raise

    distributed_utils.call_main = call_or_exit
