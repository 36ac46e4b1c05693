"""Pooled storage for the nodes of a stepper."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from fairseq_coopgan.decoding.stepper import Ints, Prompts, Step, Stepper, on_device


class NodeCache(ABC):
    """A stepper whose scores are the network's features [B, W]. A subclass writes `advance`.

    Each node owns a row of `states`. Released rows are reused.
    """

    chained_nodes = 0  # how many nodes `advance` may be given together with their ancestors

    def __init__(self, like: Tensor, state_shape: tuple[int, ...], start_token: int) -> None:
        self.states = like.new_empty((0, *state_shape))
        self.parents, self.inputs, self.depths = np.zeros((3, 0), np.int64)
        self._start_token = start_token
        self._prompts: Prompts = None
        self._free, self._free_count = np.zeros(0, np.int64), 0

    @abstractmethod
    def advance(self, nodes: Ints, tokens: Tensor, is_start: bool) -> Tensor:
        """Feed `tokens` [B] to new nodes, fill their `states`, and return their features."""

    def prompted(self, prompts: Prompts) -> "NodeCache":
        self._prompts = prompts
        return self

    def start(self, inputs: Ints) -> Step:
        nodes = self._allocate(len(inputs))
        self.parents[nodes], self.inputs[nodes], self.depths[nodes] = nodes, inputs, 0
        tokens = self.tensor(np.full(len(nodes), self._start_token))
        step = Step(nodes, self.advance(nodes, tokens, is_start=True))
        return self._follow(step, [self._prompts[i] for i in inputs]) if self._prompts else step

    def extend(self, nodes: Ints, tokens: Ints) -> Step:
        new = self._children(nodes)
        return Step(new, self.advance(new, self.tensor(tokens), is_start=False))

    def _children(self, nodes: Ints) -> Ints:
        new = self._allocate(len(nodes))
        self.parents[new], self.inputs[new] = nodes, self.inputs[nodes]
        self.depths[new] = self.depths[nodes] + 1
        return new

    def _follow(self, step: Step, prompts: list[Ints]) -> Step:
        """Move each row of `step` to the end of its prompt."""
        lengths = np.array([len(prompt) for prompt in prompts])
        padded = np.stack([np.pad(prompt, (0, lengths.max() - len(prompt))) for prompt in prompts])
        stride = max(1, self.chained_nodes // len(prompts))
        for first in range(0, lengths.max(), stride):
            depths, rows = np.nonzero(np.arange(first, first + stride)[:, None] < lengths)
            nodes = np.empty_like(rows)
            for depth in range(depths[-1] + 1):
                level = rows[depths == depth]
                nodes[depths == depth] = step.nodes[level] = self._children(step.nodes[level])
            features = self.advance(nodes, self.tensor(padded[rows, first + depths]), False)
            ends = np.flatnonzero(first + depths == lengths[rows] - 1)
            step.scores[self.tensor(rows[ends])] = features[self.tensor(ends)]
        return step

    def release(self, nodes: Ints) -> None:
        self._free[self._free_count : self._free_count + len(nodes)] = nodes
        self._free_count += len(nodes)

    def tensor(self, array: NDArray) -> Tensor:
        return on_device(array, self.states)

    def read(self, nodes: Ints) -> Tensor:
        return self.states.index_select(0, self.tensor(nodes))

    def write(self, nodes: Ints, states: Tensor) -> None:
        self.states.index_copy_(0, self.tensor(nodes), states.to(self.states.dtype))

    def _allocate(self, count: int) -> Ints:
        if count > self._free_count:
            self._grow(max(len(self.states), count, 256))
        self._free_count -= count
        return self._free[self._free_count : self._free_count + count][::-1].copy()

    def _grow(self, extra: int) -> None:
        old = len(self.states)
        states = self.states.new_empty((old + extra, *self.states.shape[1:]))
        states[:old] = self.states
        self.states = states
        self.parents, self.inputs, self.depths = (
            np.pad(column, (0, extra)) for column in (self.parents, self.inputs, self.depths)
        )
        # Untouched rows go under the released ones, so that they stay unpaged while they can.
        self._free = np.concatenate([np.arange(old + extra - 1, old - 1, -1), self._free])
        self._free_count += extra


class Projected:
    """A stepper whose scores are a function of another's."""

    def __init__(self, stepper: Stepper, project: Callable[[Tensor], Tensor]) -> None:
        self._stepper, self._project = stepper, project

    def start(self, inputs: Ints) -> Step:
        nodes, features = self._stepper.start(inputs)
        return Step(nodes, self._project(features))

    def extend(self, nodes: Ints, tokens: Ints) -> Step:
        nodes, features = self._stepper.extend(nodes, tokens)
        return Step(nodes, self._project(features))

    def release(self, nodes: Ints) -> None:
        self._stepper.release(nodes)
