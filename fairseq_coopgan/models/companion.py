"""A network that is saved inside the generator's model."""

from typing import Any

from torch import nn


class Companion(nn.Module):
    """A checkpoint that lacks it leaves it as it is."""

    is_new = True  # no checkpoint has supplied its weights

    def upgrade_state_dict_named(self, state_dict: dict[str, Any], name: str) -> None:
        """Called by fairseq before a load."""
        self.is_new = not any(key.startswith(f"{name}.") for key in state_dict)
        if self.is_new:
            state_dict.update(self.state_dict(prefix=f"{name}."))
