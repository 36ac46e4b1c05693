"""A fairseq data folder, made by `coopgan prepare` or by `fairseq-preprocess`.

docs/formats.md describes the files.
"""

import json
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fairseq_coopgan.data.text import read_lines, read_text, split_lines, write_lines
from fairseq_coopgan.data.tokenizers import SPECIALS, PresplitTokenizer
from fairseq_coopgan.data.vocabulary import Vocabulary
from fairseq_coopgan.errors import UserError, require

FORMAT_VERSION = 2
MANIFEST = "coopgan.json"
Languages = tuple[str, str]
OWN_LANGUAGES = ("src", "tgt")  # what `coopgan prepare` calls the two sides


@dataclass(frozen=True)
class Folder:
    path: Path
    languages: Languages | None  # None without a source

    @classmethod
    def open(cls, path: Path, source: str | None = None, target: str | None = None) -> "Folder":
        require(path.is_dir(), f"{path}: no such data folder; `coopgan prepare` makes one")
        if source and target:
            return cls(path, (source, target))
        if (path / "dict.txt").exists():
            return cls(path, None)
        if (path / MANIFEST).exists():
            return cls(path, OWN_LANGUAGES)
        pairs = {file.name.split(".")[1] for file in path.glob("*.*-*.*.idx")}
        require(
            len(pairs) == 1 and next(iter(pairs)).count("-") == 1,
            f"{path}: cannot tell its languages; name them with --source-lang and --target-lang",
        )
        source, target = pairs.pop().split("-")
        return cls(path, (source, target))

    def prefix(self, split: str, side: int) -> Path:
        """The stem of a split's .bin and .idx files. `side` 0 is the source, 1 the target."""
        if self.languages is None:
            return self.path / split
        names = [f"{split}.{a}-{b}" for a, b in (self.languages, self.languages[::-1])]
        paths = [self.path / f"{name}.{self.languages[side]}" for name in names]
        return paths[1] if Path(f"{paths[1]}.idx").exists() else paths[0]

    def dictionary_path(self, side: int) -> Path:
        return self.path / (f"dict.{self.languages[side]}.txt" if self.languages else "dict.txt")

    def vocabularies(self) -> tuple[Vocabulary | None, Vocabulary]:
        """The source's, if there is a source, and the target's."""
        if not (self.path / MANIFEST).exists():
            return self._dictionary(0) if self.languages else None, self._dictionary(1)
        try:
            manifest = json.loads(read_text(self.path / MANIFEST))
        except json.JSONDecodeError as error:
            raise UserError(f"{self.path / MANIFEST} is damaged ({error})") from None
        require(
            manifest["format"] <= FORMAT_VERSION,
            f"{self.path} has format {manifest['format']}; upgrade fairseq_coopgan to read it",
        )
        vocabulary = Vocabulary.from_json(manifest["vocabulary"])
        return vocabulary if self.languages else None, vocabulary

    def _dictionary(self, side: int) -> Vocabulary:
        lines = split_lines(read_text(self.dictionary_path(side)))
        entries = (line.rstrip().removesuffix(" #fairseq:overwrite") for line in lines)
        symbols = [*SPECIALS, *(entry.rpartition(" ")[0] for entry in entries)]
        return Vocabulary(symbols, PresplitTokenizer.for_symbols(symbols))

    def references(self, split: str) -> list[list[str]]:
        """The raw references, a column for each. Empty if the folder has none."""
        columns: list[list[str]] = []
        while (path := self._reference_path(split, len(columns))).exists():
            columns.append(read_lines(path))
        return columns

    def _reference_path(self, split: str, column: int) -> Path:
        return (
            self.path / "references" / (f"{split}.{column + 1}.txt" if column else f"{split}.txt")
        )

    def write_references(self, split: str, columns: Sequence[Sequence[str]]) -> None:
        (self.path / "references").mkdir(exist_ok=True)
        for number, column in enumerate(columns):
            write_lines(self._reference_path(split, number), column)

    def write_vocabulary(self, vocabulary: Vocabulary, counts: Sequence[int]) -> None:
        manifest = {"format": FORMAT_VERSION, "vocabulary": vocabulary.to_json()}
        (self.path / MANIFEST).write_text(json.dumps(manifest), encoding="utf-8")
        for side in (0, 1):
            self.write_dictionary(side, vocabulary, counts)

    def write_dictionary(self, side: int, vocabulary: Vocabulary, counts: Sequence[int]) -> None:
        lines = [f"{s} {count}" for s, count in zip(vocabulary.symbols, counts, strict=True)]
        write_lines(self.dictionary_path(side), lines[len(SPECIALS) :])

    def write_ids(self, split: str, side: int, ids: NDArray, sizes: NDArray) -> None:
        """fairseq's `mmap` format. Its own builder takes a Python call a line, and needs torch."""
        dtype, code = ("<u2", 8) if ids.max() < 1 << 16 else ("<i4", 4)
        data = ids.astype(dtype)
        offsets = (np.cumsum(sizes) - sizes) * data.itemsize
        header = b"MMIDIDX\0\0" + struct.pack("<QBQ", 1, code, len(sizes))
        prefix = self.prefix(split, side)
        Path(f"{prefix}.bin").write_bytes(data.tobytes())
        Path(f"{prefix}.idx").write_bytes(
            header + sizes.astype("<i4").tobytes() + offsets.astype("<i8").tobytes()
        )
