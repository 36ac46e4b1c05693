"""fairseq's commands catch nothing, so a mistake in the options would end in a traceback."""

import functools
import sys
from types import TracebackType

from fairseq_coopgan.errors import UserError


@functools.cache
def print_user_errors_briefly() -> None:
    print_traceback = sys.excepthook

    def report(
        kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        cause: BaseException | None = error
        while cause is not None and not isinstance(cause, UserError):
            cause = cause.__context__
        if cause is None:
            print_traceback(kind, error, trace)
        else:
            print(f"error: {cause}", file=sys.stderr)

    sys.excepthook = report
