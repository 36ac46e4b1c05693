"""The one seam between decoders and networks."""

from typing import NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]


class Step(NamedTuple):
    nodes: Ints  # [B] handles of the new nodes
    scores: Tensor  # a generator's next-token logits [B, V], or a discriminator's log-odds [B]


class Stepper(Protocol):
    """A network with its cache. A node stands for an input and a prefix."""

    def start(self, inputs: Ints) -> Step:
        """A node for the empty prefix of each input."""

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


class Prompted:
    """Starts each input after its prompt, so that no decoder need know of prompts."""

    def __init__(self, stepper: Stepper, prompts: Ints, lengths: Ints) -> None:
        self._stepper, self._prompts, self._lengths = stepper, prompts, lengths  # [I, T], [I]
        self.extend, self.release = stepper.extend, stepper.release

    def start(self, inputs: Ints) -> Step:
        nodes, scores = self._stepper.start(inputs)
        lengths = self._lengths[inputs]
        for depth in range(lengths.max()):
            rows = np.flatnonzero(lengths > depth)
            step = self._stepper.extend(nodes[rows], self._prompts[inputs[rows], depth])
            nodes[rows], scores[rows] = step
        return Step(nodes, scores)


def on_device(array: NDArray, like: Tensor) -> Tensor:
    return torch.from_numpy(array).to(like.device)


def at_least_float32(scores: Tensor) -> Tensor:
    return scores if scores.dtype == torch.float64 else scores.float()
