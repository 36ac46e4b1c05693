"""What may be generated. The distribution p of every decoder is the network's under these rules."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fairseq_coopgan.decoding.stepper import Ints, at_least_float32, on_device


@dataclass(frozen=True)
class Rules:
    eos: int
    pad: int
    vocabulary_size: int  # a pretrained network may have more logits than symbols
    banned: tuple[int, ...]
    max_lengths: Ints  # [I] after this many tokens EOS has probability 1
    min_length: int = 1
    temperature: float = 1.0
    penalties: tuple[tuple[int, float], ...] = ()  # (token, what its logit loses)
    is_fixed_length: bool = False  # EOS comes at `max_lengths` and never before

    @property
    def width(self) -> int:
        """T, the most tokens that a row can have with its EOS."""
        return int(self.max_lengths.max()) + 1

    def apply(self, logits: Tensor, inputs: Ints, depths: Ints) -> Tensor:
        """[B, V] logits, changed in place, for prefixes of `depths` [B] tokens."""
        logits = at_least_float32(logits)
        if self.temperature != 1:
            logits /= self.temperature
        # Unseen by autograd, which would copy all logits for each change. Under a softmax, what has
        # probability 0 or 1 gets no gradient anyway.
        values = logits.detach()
        for token, penalty in self.penalties:
            values[:, token] -= penalty
        for token in self.banned:
            values[:, token : token + 1] = -math.inf
        if values.shape[1] > self.vocabulary_size:
            values[:, self.vocabulary_size :] = -math.inf
        if self.is_fixed_length:
            values[:, self.eos] = -math.inf
        elif len(too_short := np.flatnonzero(depths < self.min_length)):
            values[on_device(too_short, values), self.eos] = -math.inf
        if len(full := np.flatnonzero(depths >= self.max_lengths[inputs])):
            rows = on_device(full, values)
            values[rows] = -math.inf
            values[rows, self.eos] = 0
        return logits

    def probs(self, logits: Tensor, inputs: Ints, depths: Ints) -> Tensor:
        """The softmax of `apply`, in the same memory."""
        logits = self.apply(logits, inputs, depths)
        return torch.softmax(logits, 1, out=logits)
