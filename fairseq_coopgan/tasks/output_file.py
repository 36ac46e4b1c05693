"""`--output-file`: readable text in input order, published only when it is complete."""

import atexit
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from fairseq_coopgan.atomic import published
from fairseq_coopgan.data.text import write_lines
from fairseq_coopgan.errors import require


class OutputFile:
    """fairseq's commands have no finish hook: the last expected line, or a clean exit, is one."""

    def __init__(self, path: Path, expected: int | None) -> None:
        folder = next(parent for parent in path.resolve().parents if parent.exists())
        require(not path.exists() or path.is_file(), f"--output-file {path} is not a plain file")
        require(folder.is_dir() and os.access(folder, os.W_OK), f"cannot write to {folder}")
        self._path, self._expected = path, expected
        self._lines: dict[int, str] = {}
        if expected is None:
            atexit.register(self._publish_unless_crashed)

    def add(self, ids: Sequence[int] | None, lines: Sequence[str]) -> None:
        """Without `ids`, the lines follow those before them."""
        start = len(self._lines)
        self._lines.update(zip(ids or range(start, start + len(lines)), lines, strict=True))
        if len(self._lines) == self._expected:
            self._publish()

    def _publish_unless_crashed(self) -> None:
        if not hasattr(sys, "last_value"):  # the interpreter's note of an uncaught exception
            self._publish()

    def _publish(self) -> None:
        with published(self._path) as draft:
            write_lines(draft, (self._lines[i] for i in sorted(self._lines)))
