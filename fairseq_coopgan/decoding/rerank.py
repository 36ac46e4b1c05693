"""Draws whole candidates and keeps one of each row's."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fairseq_coopgan.decoding.noise import Keys, keys_for, uniforms
from fairseq_coopgan.decoding.rules import Rules
from fairseq_coopgan.decoding.sampling import Decoded, Policy, choose, sample, whole
from fairseq_coopgan.decoding.stepper import Floats, Ints, Stepper
from fairseq_coopgan.objectives import jsd
from fairseq_coopgan.objectives.consensus import agreement

Verdicts = Callable[[Ints, Ints], Tensor]  # D's log-odds [B] from inputs [B] and texts [B, T]


class RerankSettings(NamedTuple):
    candidates: int = 16
    by: str = "discriminator"  # or ebm, jsd or consensus
    corrects_length: bool = True  # for jsd


def rerank(
    generator: Stepper,
    verdicts: Verdicts,
    rules: Rules,
    inputs: Ints,
    keys: Keys,
    settings: RerankSettings,
    policy: Policy = whole,
) -> Decoded:
    """A row for each of `inputs` [B]. Its log g is that of the candidate."""
    count = settings.candidates
    noise = uniforms(keys_for(keys[:, None], np.arange(count)).flatten(), rules.width)
    drawn = sample(generator, rules, inputs.repeat(count), noise, [policy])
    if settings.by == "jsd":
        scores = _jsd_terms(drawn, rules.pad, settings)
    elif settings.by == "consensus":
        scores = agreement(drawn.tokens, count, rules.eos, rules.pad)
    else:
        log_odds = verdicts(inputs.repeat(count), drawn.tokens)
        scores = log_odds.double().cpu().numpy().reshape(-1, count)
    if settings.by == "ebm":  # residual energy-based models (Bakhtin et al., 2021)
        rows = choose(scores, keys)
    else:
        rows = count * np.arange(len(inputs)) + scores.argmax(axis=1)
    return Decoded._make(column[rows] for column in drawn).trimmed(rules.pad)


def _jsd_terms(drawn: Decoded, pad: int, settings: RerankSettings) -> Floats:
    """[B, n] the log of what each would take off the JSD, if its row's candidates were the data."""
    count = settings.candidates
    log_p, lengths = (
        torch.from_numpy(column.sum(axis=1).reshape(-1, count))
        for column in (drawn.log_p, drawn.tokens != pad)
    )
    if settings.corrects_length:
        log_p = jsd.at_mean_length(log_p, lengths)
    return jsd.log_gap_terms(log_p, torch.ones(()), count).numpy()
