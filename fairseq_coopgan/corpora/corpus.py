"""A corpus, ready for `coopgan prepare`."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from fairseq_coopgan.data.text import write_lines
from fairseq_coopgan.metrics.oracle import Oracle

NOTES = "notes.json"


@dataclass
class Corpus:
    files: dict[str, list[str]]  # the lines of train.txt, test.json and so on
    notes: list[str] = field(default_factory=list)  # how it differs from the paper's
    oracle: Oracle | None = None

    def write(self, folder: Path) -> None:
        for name, lines in self.files.items():
            write_lines(folder / name, lines)
        write_lines(folder / NOTES, [json.dumps(self.notes)])
        if self.oracle:
            np.savez(folder / "oracle.npz", **self.oracle.arrays)  # type: ignore[arg-type]
