"""A frozen copy of the generator as a run found it, which `sequence_cooling` aims at."""

from typing import Any

from torch import nn

from fairseq_coopgan.models.network import Network

PREFIX = "anchor."


class Anchor(nn.Module):
    """It is a part of the model, so a resumed run does not depend on the file it started from."""

    def __init__(self, body: Network) -> None:
        super().__init__()
        self.body = body.requires_grad_(False)
        self.is_new = True  # no checkpoint has supplied its weights
        self.update = 0

    def train(self, mode: bool = True) -> "Anchor":
        return super().train(False)

    def set_num_updates(self, count: int) -> None:
        """Called by fairseq before each update."""
        self.update = count

    def upgrade_state_dict_named(self, state_dict: dict[str, Any], name: str) -> None:
        """Called by fairseq before a load."""
        self.is_new = not any(key.startswith(PREFIX) for key in state_dict)
        if self.is_new:
            state_dict.update(self.state_dict(prefix=PREFIX))


def drop_anchor(model: Any, state_dict: dict[str, Any], *_: Any) -> None:
    """A load hook for a model that has no use for one."""
    for key in [key for key in state_dict if key.startswith(PREFIX)]:
        del state_dict[key]
