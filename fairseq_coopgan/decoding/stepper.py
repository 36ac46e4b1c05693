"""The one seam between decoders and networks."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Prompts = Sequence[Ints] | None  # the tokens that each input starts with


class Step(NamedTuple):
    nodes: Ints  # [B] handles of the new nodes
    scores: Tensor  # a generator's next-token logits [B, V], or a discriminator's log-odds [B]


class Stepper(Protocol):
    """A network with its cache. A node stands for an input and a prefix."""

    def start(self, inputs: Ints) -> Step:
        """A node for the empty prefix of each input, or for the end of its prompt."""

    def extend(self, nodes: Ints, tokens: Ints) -> Step:
        """A child for each node. Nodes may repeat, differ in depth, and share ancestors."""

    def release(self, nodes: Ints) -> None:
        """Neither these nodes nor their descendants will be extended again."""


class ConstantDiscriminator:
    """D = 1/2 everywhere: the control that shows what a search gains without D."""

    def start(self, inputs: Ints) -> Step:
        return Step(np.zeros_like(inputs), torch.zeros(len(inputs)))

    def extend(self, nodes: Ints, tokens: Ints) -> Step:
        return self.start(nodes)

    def release(self, nodes: Ints) -> None:
        pass


def on_device(array: NDArray, like: Tensor) -> Tensor:
    return torch.from_numpy(array).to(like.device)


def at_least_float32(scores: Tensor) -> Tensor:
    return scores if scores.dtype == torch.float64 else scores.float()
