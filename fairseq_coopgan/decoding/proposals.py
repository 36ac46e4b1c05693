"""The samplers q^ of the adversarial loop, each with its density.

A mixed proposal is q^ = eps p + (1 - eps) g, mixed per sequence.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fairseq_coopgan.decoding.mcts import mcts
from fairseq_coopgan.decoding.noise import Keys, uniforms
from fairseq_coopgan.decoding.nucleus import Nucleus
from fairseq_coopgan.decoding.rounds import FREE, MctsSettings
from fairseq_coopgan.decoding.rules import Rules
from fairseq_coopgan.decoding.sampling import Decoded, Policy, sample, whole
from fairseq_coopgan.decoding.smc import SmcSettings, smc
from fairseq_coopgan.decoding.stepper import Floats, Ints, Stepper


class Proposal(NamedTuple):
    tokens: Ints  # [B, T]
    log_p: Floats  # [B]
    log_q: Floats  # [B]
    from_p: NDArray[np.bool_]  # [B] the row was drawn from p itself

    @classmethod
    def of(cls, drawn: Decoded, from_p: NDArray[np.bool_] | bool = False) -> "Proposal":
        """Rows whose g is q^."""
        from_p = np.broadcast_to(from_p, len(drawn.tokens)).copy()
        return cls(drawn.tokens, drawn.log_p.sum(axis=1), drawn.log_g, from_p)

    def every(self, stride: int) -> "Proposal":
        return Proposal._make(column[::stride] for column in self)


@dataclass(frozen=True)
class Request:
    """Which rows to draw."""

    rules: Rules
    inputs: Ints  # [B]
    keys: Keys  # [B]

    def noise(self) -> Floats:
        return uniforms(self.keys, self.rules.width)

    def eps_branch(self, epsilon: float) -> NDArray[np.bool_]:
        """A random set of round(eps B) rows, and at least one unless eps is 0.

        A group with no such row would train the generator on its own likeliest outputs alone,
        which collapses it. So the count is fixed, and q^ uses the share that results.
        """
        count = max(round(epsilon * len(self.keys)), epsilon > 0)
        return self.keys.argsort().argsort() < count


def propose_generator(generator: Stepper, request: Request) -> Proposal:
    return Proposal.of(sample(generator, request.rules, request.inputs, request.noise()), True)


def propose_nucleus(
    generator: Stepper, request: Request, nucleus: Nucleus, epsilon: float
) -> Proposal:
    return propose_mixture(generator, request, nucleus.truncate, whole, epsilon)


def propose_mixture(
    generator: Stepper, request: Request, sharp: Policy, wide: Policy, epsilon: float
) -> Proposal:
    is_wide = request.eps_branch(epsilon)
    job = (request.rules, request.inputs, request.noise())
    drawn = sample(generator, *job, (sharp, wide), is_wide.astype(np.int64))
    return Proposal.of(drawn, is_wide & (wide is whole))


def propose_smc(
    generator: Stepper, discriminator: Stepper, request: Request, settings: SmcSettings
) -> Proposal:
    """Each run of K rows is the particles of one input.

    q^ has no closed form, so `log_q` is the value that makes p f / q^ the particle's weight.
    Equal particles are merged: the first takes the weight of all, and the others have q^ = inf.
    """
    count = settings.particles
    inputs, keys = request.inputs[::count], request.keys[::count]
    tokens, log_p, log_f, log_weights = smc(
        generator, discriminator, request.rules, inputs, keys, settings
    )
    rows = np.column_stack([np.arange(len(tokens)) // count, tokens])
    _, first, places = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    merged = np.full(len(tokens), -np.inf)
    np.logaddexp.at(merged, first[places.flatten()], log_weights)
    return Proposal.of(Decoded(tokens, log_p, log_p.sum(axis=1) + log_f - merged))


def propose_mcts(
    generator: Stepper,
    discriminator: Stepper,
    request: Request,
    settings: MctsSettings,
    epsilon: float,
) -> Proposal:
    """Rows of the eps branch are drawn first, and the search follows them to learn their g."""
    rules, inputs, noise = request.rules, request.inputs, request.noise()
    from_p = request.eps_branch(epsilon)
    tokens, log_p = np.full(noise.shape, rules.pad), np.zeros(noise.shape)

    def store(rows: NDArray[np.bool_], decoded: Decoded, among: NDArray[np.bool_] | slice) -> None:
        width = decoded.tokens.shape[1]
        tokens[rows, :width], log_p[rows, :width] = decoded.tokens[among], decoded.log_p[among]

    if from_p.any():
        store(from_p, sample(generator, rules, inputs[from_p], noise[from_p]), slice(None))
    forced = np.where(from_p[:, None], tokens, FREE)
    searched = mcts(generator, discriminator, rules, inputs, noise, settings, forced)
    store(~from_p, searched, ~from_p)
    return _mixed(Decoded(tokens, log_p, searched.log_g).trimmed(rules.pad), from_p)


def _mixed(drawn: Decoded, from_p: NDArray[np.bool_]) -> Proposal:
    log_p, share = drawn.log_p.sum(axis=1), float(from_p.mean())
    log_eps, log_rest = (math.log(x) if x else -math.inf for x in (share, 1 - share))
    log_q = np.logaddexp(log_eps + log_p, log_rest + drawn.log_g)
    return Proposal(drawn.tokens, log_p, log_q, from_p)
