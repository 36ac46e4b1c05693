"""Results that appear whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def published(path: Path) -> Iterator[Path]:
    """Yield a scratch path. The file or folder written there replaces `path` on success."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as scratch:
        draft = Path(scratch, "draft")
        yield draft
        if draft.is_dir() and path.is_dir():
            _swap_folders(draft, path, aside=Path(f"{scratch}.old"))
        else:
            os.replace(draft, path)


def _swap_folders(draft: Path, path: Path, aside: Path) -> None:
    os.replace(path, aside)
    try:
        os.replace(draft, path)
    except BaseException:
        os.replace(aside, path)
        raise
    shutil.rmtree(aside)
