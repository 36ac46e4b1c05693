"""What a checkpoint holds beyond fairseq's own entries. docs/formats.md describes it."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from fairseq_coopgan.data.folder import Folder
from fairseq_coopgan.data.vocabulary import Vocabulary
from fairseq_coopgan.errors import UserError, require

FORMAT_VERSION = 2
KEY = "coopgan"


class DiscriminatorSpec(NamedTuple):
    arch: str  # generator, lstm, conv or hf:NAME
    dim: int


def languages_of(task_cfg: Any) -> tuple[str | None, str | None]:
    return getattr(task_cfg, "source_lang", None), getattr(task_cfg, "target_lang", None)


@dataclass
class Record:
    source: Vocabulary | None
    target: Vocabulary
    discriminator: DiscriminatorSpec | None = None
    blueprints: dict[str, Any] = field(default_factory=dict)  # by name; see models/hf.py

    def to_task_state(self) -> dict[str, str]:
        """One JSON string: safe loading reads it far faster than a list of symbols."""
        saved = {
            "format": FORMAT_VERSION,
            "has_source": self.source is not None,
            "source": self.source.to_json()
            if self.source and self.source is not self.target
            else None,
            "target": self.target.to_json(),
            "discriminator": self.discriminator and self.discriminator._asdict(),
            "blueprints": self.blueprints,
        }
        return {KEY: json.dumps(saved)}

    @classmethod
    def from_task_state(cls, task_state: dict[str, Any] | None) -> "Record | None":
        """None for a checkpoint of a stock task."""
        if KEY not in (task_state or {}):
            return None
        saved = json.loads((task_state or {})[KEY])
        require(
            saved["format"] <= FORMAT_VERSION,
            f"the checkpoint has format {saved['format']}; upgrade fairseq_coopgan to read it",
        )
        target = Vocabulary.from_json(saved["target"])
        source = Vocabulary.from_json(saved["source"]) if saved["source"] else target
        spec = saved["discriminator"] and DiscriminatorSpec(**saved["discriminator"])
        return cls(source if saved["has_source"] else None, target, spec, saved["blueprints"])

    @classmethod
    def of_stock_checkpoint(cls, task_cfg: Any) -> "Record | None":
        """A stock checkpoint has no dictionary, but the folder that it names may still be there."""
        try:
            return cls(*Folder.open(Path(task_cfg.data), *languages_of(task_cfg)).vocabularies())
        except (UserError, AttributeError, TypeError):
            return None

    def require_same_dictionaries(self, trained_with: "Record") -> None:
        require(
            (self.source is None) == (trained_with.source is None),
            f"the checkpoint was trained {'with' if trained_with.source else 'without'} a source, "
            "unlike this data",
        )
        require(
            self.target.fixed_length == trained_with.target.fixed_length,
            f"the checkpoint was trained with --fixed-length {trained_with.target.fixed_length}, "
            f"and this data has {self.target.fixed_length}",
        )
        for ours, theirs in (
            (self.source, trained_with.source),
            (self.target, trained_with.target),
        ):
            require(
                ours is None or theirs is None or ours.symbols == theirs.symbols,
                "the checkpoint was trained with another dictionary; use its own data folder, or "
                "`coopgan prepare --like THAT_FOLDER` to give new text the same one",
            )
