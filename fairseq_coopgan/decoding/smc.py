"""Sequential Monte Carlo: weighted samples of q ~ p f, where the potential f comes from D.

G inputs have K particles each, of at most T tokens.
"""

from typing import NamedTuple

import numpy as np
import torch.nn.functional as F
from scipy.special import logsumexp, softmax
from torch import Tensor

from fairseq_coopgan.decoding.noise import Keys, keys_for, uniforms
from fairseq_coopgan.decoding.rules import Rules
from fairseq_coopgan.decoding.sampling import Decoded, choose, draw
from fairseq_coopgan.decoding.sharing import Shared
from fairseq_coopgan.decoding.stepper import Floats, Ints, Stepper, on_device
from fairseq_coopgan.errors import require

CERTAIN = 1e4  # log-odds are cut here, so that a guide's 0 or 1 leaves the weights finite


class SmcSettings(NamedTuple):
    particles: int = 8
    uses_odds: bool = False  # f is D / (1 - D), not D
    exponent: float = 1.0

    def log_potential(self, log_odds: Tensor) -> Floats:
        log_odds = log_odds.double().clamp(-CERTAIN, CERTAIN)
        require(not log_odds.isnan().any(), "the discriminator's output is not a number")
        log_f = log_odds if self.uses_odds else F.logsigmoid(log_odds)
        return self.exponent * log_f.cpu().numpy()


class Particles(NamedTuple):
    """Row g K + k is particle k of input g."""

    tokens: Ints  # [G K, T]
    log_p: Floats  # [G K, T]
    log_potential: Floats  # [G K]
    log_weights: Floats  # [G K] an input's mean weight estimates its sum of p f, without bias


def smc(
    generator: Stepper,
    discriminator: Stepper,
    rules: Rules,
    inputs: Ints,
    keys: Keys,
    settings: SmcSettings,
) -> Particles:
    """Particles grow by draws from p. `inputs` and `keys` are [G]."""
    count, p, d = settings.particles, Shared(generator), Shared(discriminator)
    noise = uniforms(keys_for(keys[:, None], np.arange(count + 1)).flatten(), rules.width)
    noise = noise.reshape(len(inputs), count + 1, -1)
    for_tokens, for_resampling = noise[:, 1:].reshape(-1, rules.width), noise[:, 0]
    inputs = inputs.repeat(count)
    tokens, log_p = np.full(for_tokens.shape, rules.pad), np.zeros(for_tokens.shape)

    judged, places = d.start(inputs)
    d_nodes, log_f = judged.nodes[places], settings.log_potential(judged.scores)[places]
    step, places = p.start(inputs)
    p_nodes, log_weights, live = np.zeros_like(inputs), log_f.copy(), np.arange(len(inputs))
    for depth in range(rules.width):
        p_nodes[live] = step.nodes[places]
        own_inputs = np.empty_like(step.nodes)
        own_inputs[places] = inputs[live]
        probs = rules.probs(step.scores, own_inputs, np.full_like(own_inputs, depth))
        probs = probs.index_select(0, on_device(places, probs))
        drawn = draw(probs, on_device(for_tokens[live, depth], probs))
        tokens[live, depth] = drawn.cpu().numpy()
        log_p[live, depth] = probs.gather(1, drawn[:, None])[:, 0].double().log().cpu().numpy()

        judged, places = d.extend(d_nodes[live], tokens[live, depth])
        new_log_f = settings.log_potential(judged.scores)[places]
        log_weights[live] += new_log_f - log_f[live]
        d_nodes[live], log_f[live] = judged.nodes[places], new_log_f

        goes_on = ~np.isin(tokens[:, depth], (rules.eos, rules.pad))
        if not goes_on.any():
            break
        parents, log_weights = _resample(log_weights, goes_on, for_resampling[:, depth])
        for column in (tokens, log_p, log_f, p_nodes, d_nodes, goes_on):
            column[:] = column[parents]
        if not len(live := np.flatnonzero(goes_on)):
            break
        step, places = p.extend(p_nodes[live], tokens[live, depth])
    p.release_all()
    d.release_all()
    return Particles(tokens[:, : depth + 1], log_p[:, : depth + 1], log_f, log_weights)


def _resample(log_weights: Floats, goes_on: np.ndarray, offsets: Floats) -> tuple[Ints, Floats]:
    """Systematically, for each unfinished input whose effective sample size is under K / 2."""
    log_weights = log_weights.reshape(len(offsets), -1)
    count, shares = log_weights.shape[1], softmax(log_weights, axis=1)
    parents = np.arange(log_weights.size).reshape(log_weights.shape)
    is_due = (np.square(shares).sum(axis=1) > 2 / count) & goes_on.reshape(-1, count).any(axis=1)
    if is_due.any():
        ends = np.floor(shares[is_due].cumsum(axis=1) * count + offsets[is_due, None])
        ends = np.minimum(ends, count).astype(np.int64)
        ends[:, -1] = count
        children = np.diff(ends, axis=1, prepend=0)
        parents[is_due] = parents[is_due].repeat(children.flatten()).reshape(-1, count)
        log_weights[is_due] = logsumexp(log_weights[is_due], 1, keepdims=True) - np.log(count)
    return parents.flatten(), log_weights.flatten()


def one_each(particles: Particles, keys: Keys) -> Decoded:
    """A particle of each input, drawn by weight. Its density is unknown, so log g is NaN."""
    rows = choose(particles.log_weights.reshape(len(keys), -1), keys)
    return Decoded(particles.tokens[rows], particles.log_p[rows], np.full(len(rows), np.nan))
