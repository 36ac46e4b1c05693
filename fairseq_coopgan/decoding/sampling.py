"""Ancestral sampling."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fairseq_coopgan.decoding.nucleus import Nucleus
from fairseq_coopgan.decoding.rules import Rules
from fairseq_coopgan.decoding.stepper import Floats, Ints, Stepper, on_device

BLOCK = 64
WHOLE = Nucleus()


class Decoded(NamedTuple):
    tokens: Ints  # [B, T] each row ends in EOS, then padding
    log_p: Floats  # [B, T] of each token under the rules; 0 for padding
    log_g: Floats  # [B] of the row under the decoder's own distribution

    def trimmed(self, pad: int) -> "Decoded":
        width = int((self.tokens != pad).sum(axis=1).max())
        return Decoded(self.tokens[:, :width], self.log_p[:, :width], self.log_g)


def draw(weights: Tensor, uniforms: Tensor) -> Tensor:
    """An index for each row of `weights` [B, V], by the inverse CDF at `uniforms` [B].

    A running sum over V is slow, so a block is found first, and then an entry in it.
    """
    rows, size = weights.shape
    whole, last = weights.split([size - size % BLOCK, size % BLOCK], 1)
    masses = torch.cat([whole.view(rows, size // BLOCK, BLOCK).sum(2), last.sum(1, True)], 1)
    block, rest = _invert(masses, uniforms[:, None])
    entries = block * BLOCK + torch.arange(BLOCK, device=block.device)
    entry, _ = _invert(weights.gather(1, entries.clamp_max(size - 1)) * (entries < size), rest)
    return (block * BLOCK + entry)[:, 0]


def _invert(weights: Tensor, uniforms: Tensor) -> tuple[Tensor, Tensor]:
    """The bin that each number falls in, never an empty one, and how far into it."""
    ends = weights.cumsum(1, dtype=torch.float64)
    targets = uniforms.clamp(0, 1 - 1e-12) * ends[:, -1:]
    bins = torch.searchsorted(ends, targets, right=True)
    return bins, 1 - (ends.gather(1, bins) - targets) / weights.gather(1, bins)


def sample(
    generator: Stepper,
    rules: Rules,
    inputs: Ints,
    uniforms: Floats,
    nucleus: Nucleus = WHOLE,
    from_p: NDArray[np.bool_] | None = None,
) -> Decoded:
    """Draw a row for each of `inputs` [B] from g, the renormalised nucleus of p.

    `uniforms` is [B, T]. Rows marked in `from_p` are drawn from p, and still get their log g.
    """
    tokens = np.full((len(inputs), rules.width), rules.pad)
    p, g = np.ones(tokens.shape), np.ones(tokens.shape)
    rows, step, made = np.arange(len(inputs)), generator.start(inputs), []
    for depth in range(rules.width):
        made.append(step.nodes)
        probs = rules.probs(step.scores, inputs[rows], np.full(len(rows), depth))
        kept = weights = nucleus.truncate(probs)
        if from_p is not None:
            weights = torch.where(on_device(from_p[rows, None], probs), probs, kept)
        drawn = draw(weights, on_device(uniforms[rows, depth], probs))[:, None]
        tokens[rows, depth] = drawn[:, 0].cpu().numpy()
        p[rows, depth] = g[rows, depth] = probs.gather(1, drawn)[:, 0].cpu().numpy()
        if kept is not probs:
            g[rows, depth] = (kept.gather(1, drawn)[:, 0] / kept.sum(1)).cpu().numpy()
        goes_on = tokens[rows, depth] != rules.eos
        rows = rows[goes_on]
        if not len(rows):
            break
        step = generator.extend(step.nodes[goes_on], tokens[rows, depth])
    generator.release(np.concatenate(made))
    with np.errstate(divide="ignore"):
        return Decoded(tokens, np.log(p), np.log(g).sum(axis=1)).trimmed(rules.pad)
