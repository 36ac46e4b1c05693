"""Text files, plain or compressed, as lines."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path

from fairseq_coopgan.errors import UserError

DECOMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".xz": lzma.decompress,
    ".bz2": bz2.decompress,
}


def format_suffix(path: Path) -> str:
    """The suffix under any compression: `.csv` for `a.CSV.gz`."""
    name = Path(path.name.lower())
    return name.with_suffix("").suffix if name.suffix in DECOMPRESSORS else name.suffix


def read_text(path: Path) -> str:
    try:
        data = DECOMPRESSORS.get(path.suffix.lower(), bytes)(path.read_bytes())
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}, line {line}: not UTF-8; save the file as UTF-8") from None
    except (OSError, EOFError, ValueError, lzma.LZMAError, zlib.error) as error:
        raise UserError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise UserError(f"{path}, line {line}: holds a NUL byte; save the file as UTF-8 text")
    return text


def split_lines(text: str) -> list[str]:
    """In a file that has LF, only LF ends a line: a stray CR must not shift parallel files."""
    lines = text.split("\n" if "\n" in text else "\r")
    return lines if lines[-1] else lines[:-1]


def tidy(text: str) -> str:
    """One space for each run of white space. Joined files leave byte-order marks inside."""
    return " ".join(text.replace("\ufeff", "").split())


def read_lines(path: Path) -> list[str]:
    """Every line, tidied. Blank ones are kept."""
    return [tidy(line) for line in split_lines(read_text(path))]


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{line}\n" for line in lines)
