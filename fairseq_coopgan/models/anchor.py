"""A frozen copy of the generator as a run found it, which `sequence_cooling` aims at."""

from typing import Any

from fairseq_coopgan.models.companion import Companion
from fairseq_coopgan.models.network import Network

PREFIX = "anchor."


class Anchor(Companion):
    """It is a part of the model, so a resumed run does not depend on the file it started from."""

    def __init__(self, body: Network) -> None:
        super().__init__()
        self.body = body.requires_grad_(False)
        self.update = 0

    def train(self, mode: bool = True) -> "Anchor":
        return super().train(False)

    def set_num_updates(self, count: int) -> None:
        """Called by fairseq before each update."""
        self.update = count


def drop_anchor(model: Any, state_dict: dict[str, Any], *_: Any) -> None:
    """A load hook for a model that has no use for one."""
    for key in [key for key in state_dict if key.startswith(PREFIX)]:
        del state_dict[key]
