"""Stepping many rows, of which those with the same prefix share a node."""

import numpy as np
import torch
from torch import Tensor

from fairseq_coopgan.decoding.stepper import Ints, Step, Stepper, on_device


class Shared:
    """Wraps a stepper. A call returns the distinct nodes, and each row's place among them."""

    def __init__(self, stepper: Stepper) -> None:
        self._stepper = stepper
        self._made: list[Ints] = []

    def start(self, inputs: Ints) -> tuple[Step, Ints]:
        distinct, places = np.unique(inputs, return_inverse=True)
        return self._kept(self._stepper.start(distinct)), places

    def extend(self, nodes: Ints, tokens: Ints) -> tuple[Step, Ints]:
        pairs, places = np.unique(nodes << 32 | tokens, return_inverse=True)
        return self._kept(self._stepper.extend(pairs >> 32, pairs & 0xFFFFFFFF)), places

    def release_all(self) -> None:
        self._stepper.release(np.concatenate(self._made))
        self._made.clear()

    def _kept(self, step: Step) -> Step:
        self._made.append(step.nodes)
        return step


def last_scores(stepper: Stepper, inputs: Ints, tokens: Ints, pad: int) -> Tensor:
    """The stepper's scores after the last token of each row of `tokens` [B, T]."""
    shared, lengths = Shared(stepper), (tokens != pad).sum(axis=1)
    step, places = shared.start(inputs)
    nodes, scores = step.nodes[places], []
    for depth in range(lengths.max()):
        rows = np.flatnonzero(lengths > depth)
        step, places = shared.extend(nodes[rows], tokens[rows, depth])
        nodes[rows] = step.nodes[places]
        scores.append(step.scores[on_device(places[lengths[rows] == depth + 1], step.scores)])
    shared.release_all()
    by_length = torch.cat(scores)
    return by_length[on_device(lengths.argsort(kind="stable").argsort(), by_length)]
