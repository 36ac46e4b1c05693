"""The rows of one split, read from plain, parallel or structured files."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fairseq_coopgan.data.records import Record, has_fields, read_records
from fairseq_coopgan.data.templates import MissingFieldError, Template
from fairseq_coopgan.data.text import read_lines
from fairseq_coopgan.errors import require


@dataclass
class Examples:
    """Columns of equal length. A blank reference is an absent one."""

    sources: list[str] | None
    references: list[list[str]]  # a column for each reference; the first is the target
    records: list[Record] | None = None

    def __len__(self) -> int:
        return len(self.references[0])

    @property
    def targets(self) -> list[str]:
        return self.references[0]

    def rows(self) -> Sequence[object]:
        """A hashable value for each row."""
        if self.sources is None:
            return self.targets
        return list(zip(self.sources, self.targets, strict=True))

    def select(self, indices: Sequence[int]) -> "Examples":
        return Examples(
            None if self.sources is None else [self.sources[i] for i in indices],
            [[column[i] for i in indices] for column in self.references],
            None if self.records is None else [self.records[i] for i in indices],
        )

    def one_reference_a_row(self) -> "Examples":
        if len(self.references) == 1:
            return self
        rows = zip(*self.references, strict=True)
        pairs = [(i, text) for i, texts in enumerate(rows) for text in texts if text]
        repeated = self.select([i for i, _ in pairs])
        return Examples(repeated.sources, [[text for _, text in pairs]], repeated.records)


@dataclass(frozen=True)
class Layout:
    """How to find the source and the references in the user's files."""

    has_source: bool
    source: Template | None = None
    targets: Sequence[Template] = ()

    def read(self, paths: Sequence[Path], needs_target: bool = True) -> Examples:
        if not any(map(has_fields, paths)):
            return self._read_parallel(paths, needs_target)
        require(len(paths) == 1, f"{paths[0]}: give one JSON, CSV or TSV file for each split")
        require(self.targets, f"{paths[0]}: say which field is the text, as --target '{{text}}'")
        return self._read_records(paths[0], needs_target)

    def _read_parallel(self, paths: Sequence[Path], needs_target: bool) -> Examples:
        require(
            not self.targets,
            f"{paths[0]}: --source and --target need a .jsonl, .json, .csv or .tsv file",
        )
        require(self.has_source or len(paths) == 1, f"{paths[1:]}: --train has no source file")
        columns = read_aligned(paths)
        if not self.has_source:
            return Examples(None, columns)
        require(len(paths) > 1 or not needs_target, f"{paths[0]}: its target file is missing")
        return Examples(columns[0], columns[1:] or [[""] * len(columns[0])])

    def _read_records(self, path: Path, needs_target: bool) -> Examples:
        templates = [self.source] if self.source else self.targets
        records = list(read_records(path, set().union(*(t.names for t in templates))))
        rows = [self._references(record, needs_target) or [""] for record in records]
        columns = [list(column) for column in itertools.zip_longest(*rows, fillvalue="")]
        sources = [self.fill_source(record) for record in records] if self.source else None
        return Examples(sources, columns or [[]], records)

    def fill_source(self, record: Record) -> str:
        assert self.source is not None
        texts = self.source.fill(record)
        require(len(texts) == 1, f"{record.where}: --source names a list; pick one, as {{name.0}}")
        return texts[0]

    def _references(self, record: Record, needs_target: bool) -> list[str]:
        try:
            return [text for target in self.targets for text in target.fill(record) if text]
        except MissingFieldError:
            if needs_target:
                raise
            return []


def read_aligned(paths: Sequence[Path]) -> list[list[str]]:
    """The lines of parallel files. Only blank lines at the end may differ in number."""
    columns = [read_lines(path) for path in paths]
    count = min(map(len, columns))
    require(
        not any(any(column[count:]) for column in columns),
        "parallel files differ in length: "
        + ", ".join(f"{p} has {len(c)} lines" for p, c in zip(paths, columns, strict=True))
        + f"; line {count + 1} has no partner",
    )
    return [column[:count] for column in columns]
