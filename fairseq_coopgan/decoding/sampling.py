"""Ancestral sampling."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fairseq_coopgan.decoding.noise import Keys, keys_for, uniforms
from fairseq_coopgan.decoding.rules import Rules
from fairseq_coopgan.decoding.stepper import Floats, Ints, Step, Stepper, on_device

BLOCK = 64
CPU_LOGITS, GPU_LOGITS = 1 << 21, 1 << 28
Policy = Callable[[Tensor], Tensor]  # from p [B, V] to weights, which need not sum to 1


def whole(probs: Tensor) -> Tensor:
    return probs


def cooled(temperature: float) -> Policy:
    return lambda probs: (probs / probs.amax(1, keepdim=True)) ** (1 / temperature)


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
    blocks, last = weights.split([size - size % BLOCK, size % BLOCK], 1)
    masses = torch.cat([blocks.view(rows, size // BLOCK, BLOCK).sum(2), last.sum(1, True)], 1)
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


def choose(log_weights: Floats, keys: Keys) -> Ints:
    """One entry of each row of `log_weights` [B, K], by weight, as an index into all B K."""
    weights = torch.from_numpy(log_weights).clamp(-1e300, 1e300).softmax(1)
    drawn = draw(weights, torch.from_numpy(uniforms(keys_for(keys, -2), 1)[:, 0]))
    return log_weights.shape[1] * np.arange(len(keys)) + drawn.numpy()


def sample(
    generator: Stepper,
    rules: Rules,
    inputs: Ints,
    uniforms: Floats,
    policies: Sequence[Policy] = (whole,),
    branches: Ints | None = None,
) -> Decoded:
    """Draw a row for each of `inputs` [B]. `uniforms` is [B, T].

    Row b follows `policies[branches[b]]`, and g is the mixture of the policies in those shares.
    """
    step, depths = generator.start(inputs), np.zeros_like(inputs)
    decoded = finish(generator, rules, inputs, uniforms, step, depths, policies, branches)
    generator.release(step.nodes)
    return decoded


def finish(
    generator: Stepper,
    rules: Rules,
    inputs: Ints,
    uniforms: Floats,
    step: Step,
    depths: Ints,
    policies: Sequence[Policy] = (whole,),
    branches: Ints | None = None,
) -> Decoded:
    """As `sample`, from the prefixes of `depths` [B] tokens in `step`. Returns the rest."""
    branches = np.zeros_like(inputs) if branches is None else branches
    tokens = np.full((len(inputs), rules.width), rules.pad)
    p, g = np.ones(tokens.shape), np.ones((len(policies), *tokens.shape))
    rows, made = np.arange(len(inputs)), [step.nodes[:0]]
    for column in range(rules.width):
        probs = rules.probs(step.scores, inputs[rows], depths[rows] + column)
        offers = [policy(probs) for policy in policies]
        weights = offers[0]
        for number, offer in enumerate(offers[1:], 1):
            weights = torch.where(on_device(branches[rows, None] == number, probs), offer, weights)
        drawn = draw(weights, on_device(uniforms[rows, column], probs))[:, None]
        tokens[rows, column] = drawn[:, 0].cpu().numpy()
        p[rows, column] = g[:, rows, column] = probs.gather(1, drawn)[:, 0].cpu().numpy()
        for own, offer in zip(g, offers, strict=True):
            if offer is not probs:
                own[rows, column] = (offer.gather(1, drawn)[:, 0] / offer.sum(1)).cpu().numpy()
        goes_on = tokens[rows, column] != rules.eos
        rows = rows[goes_on]
        if not len(rows):
            break
        step = generator.extend(step.nodes[goes_on], tokens[rows, column])
        made.append(step.nodes)
    generator.release(np.concatenate(made))
    shares = np.bincount(branches, minlength=len(policies))[:, None] / len(inputs)
    with np.errstate(divide="ignore"):
        log_g = np.logaddexp.reduce(np.log(shares) + np.log(g).sum(axis=2))
        return Decoded(tokens, np.log(p), log_g).trimmed(rules.pad)


def rows_at_once(symbols: int, is_cpu: bool) -> int:
    """On a CPU, as many as keep a step's logits in the cache."""
    return max(64, (CPU_LOGITS if is_cpu else GPU_LOGITS) // symbols)
