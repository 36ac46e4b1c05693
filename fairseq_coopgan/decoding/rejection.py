"""Exact samples of q ~ p D, by rejection."""

import numpy as np
from scipy.special import expit

from fairseq_coopgan.decoding.noise import Keys, keys_for, uniforms
from fairseq_coopgan.decoding.rerank import Verdicts
from fairseq_coopgan.decoding.rules import Rules
from fairseq_coopgan.decoding.sampling import Decoded, sample
from fairseq_coopgan.decoding.stepper import Ints, Stepper

ACCEPTED = 1e30  # beats any rejected draw
MOST_AT_ONCE = 8


def accept_by_discriminator(
    generator: Stepper, verdicts: Verdicts, rules: Rules, inputs: Ints, keys: Keys, max_draws: int
) -> Decoded:
    """Each row keeps its first draw of p that is accepted, with probability D. log g is NaN.

    After `max_draws` rejections it keeps one of them, in proportion to D / (1 - D). They are draws
    of p (1 - D), so that is close to p D too.
    """
    shape = (len(inputs), rules.width)
    tokens, log_p = np.full(shape, rules.pad), np.zeros(shape)
    best, rows, done = np.full(len(inputs), -np.inf), np.arange(len(inputs)), 0
    while len(rows) and done < max_draws:
        count = min(max(2, done), MOST_AT_ONCE, max_draws - done)
        noise = uniforms(
            keys_for(keys[rows, None], done + np.arange(count)).flatten(), rules.width + 2
        )
        drawn = sample(generator, rules, inputs[rows].repeat(count), noise)
        log_odds = verdicts(inputs[rows].repeat(count), drawn.tokens).double().cpu().numpy()
        gumbels = -np.log(-np.log(noise[:, -2]))
        merits = np.where(noise[:, -1] < expit(log_odds), ACCEPTED, log_odds + gumbels)
        picks = count * np.arange(len(rows)) + merits.reshape(-1, count).argmax(axis=1)
        is_better = ~(merits[picks] < best[rows])
        better, picks, width = rows[is_better], picks[is_better], drawn.tokens.shape[1]
        tokens[better], log_p[better], best[better] = rules.pad, 0, merits[picks]
        tokens[better, :width], log_p[better, :width] = drawn.tokens[picks], drawn.log_p[picks]
        rows, done = rows[best[rows] < ACCEPTED], done + count
    return Decoded(tokens, log_p, np.full(len(inputs), np.nan)).trimmed(rules.pad)
