"""Results that appear whole or not at all."""

import glob
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fairseq_coopgan.errors import UserError

DRAFT = ".draft"


@contextmanager
def published(path: Path) -> Iterator[Path]:
    """Yield a scratch path. The file or folder written there replaces `path` on success."""
    name, path = path, path.resolve()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(DRAFT, f".{path.name}.", path.parent) as scratch:
            draft = Path(scratch, "draft")
            yield draft
            if draft.is_dir() and path.is_dir():
                _swap_folders(draft, path, aside=Path(f"{scratch}.old"))
            else:
                os.replace(draft, path)
    except Exception as error:
        cause = error if isinstance(error, OSError) else error.__context__  # torch wraps it
        if not isinstance(cause, OSError) or isinstance(error, UserError):
            raise
        raise UserError(f"cannot write {name}: {cause.strerror or cause}") from None


def remove_abandoned_drafts(path: Path) -> None:
    """Only for a path that no other process is writing."""
    path = path.resolve()
    for scratch in path.parent.glob(f".{glob.escape(path.name)}.*{DRAFT}"):
        shutil.rmtree(scratch)


def _swap_folders(draft: Path, path: Path, aside: Path) -> None:
    os.replace(path, aside)
    try:
        os.replace(draft, path)
    except BaseException:
        os.replace(aside, path)
        raise
    shutil.rmtree(aside)
