"""Discriminative adversarial search (Scialom et al., 2020): beam search that D re-ranks.

G inputs have K beams each, and C candidates a step.
"""

from typing import NamedTuple

import numpy as np
import torch.nn.functional as F

from fairseq_coopgan.decoding.candidates import likeliest
from fairseq_coopgan.decoding.rules import Rules
from fairseq_coopgan.decoding.stepper import Floats, Ints, Stepper
from fairseq_coopgan.errors import require


class DasSettings(NamedTuple):
    beam: int = 5
    candidates: int = 10
    alpha: float = 1.0
    length_penalty: float = 1.0  # a finished text's score is divided by its length to this power


class Finished(NamedTuple):
    tokens: Ints
    log_p: Floats  # of each token
    score: float


class _Beams(NamedTuple):
    """Rows are grouped by `owners`."""

    owners: Ints  # [B] from 0 to G
    tokens: Ints  # [B, t]
    log_p: Floats  # [B, t]
    p_nodes: Ints  # [B] of the prefix, or for a candidate of its parent
    d_nodes: Ints  # [B]

    def select(self, rows: np.ndarray) -> "_Beams":
        return _Beams._make(column[rows] for column in self)


def das(
    generator: Stepper, discriminator: Stepper, rules: Rules, inputs: Ints, settings: DasSettings
) -> list[list[Finished]]:
    """Up to K texts for each of `inputs`, best first.

    As in fairseq's beam search, a text ends when its EOS is among a step's K best candidates, and
    an input is done with K of them.
    """
    step, judged = generator.start(inputs), discriminator.start(inputs)
    made = [step.nodes], [judged.nodes]
    nothing = np.zeros((len(inputs), 0))
    owners = np.arange(len(inputs))
    beams = _Beams(owners, nothing.astype(np.int64), nothing, step.nodes, judged.nodes)
    finished: list[list[Finished]] = [[] for _ in inputs]
    for depth in range(rules.width):
        probs = rules.probs(step.scores, inputs[beams.owners], np.full(len(beams.owners), depth))
        found = _candidates(beams, *likeliest(probs, settings.candidates), settings.candidates)
        judged = discriminator.extend(found.d_nodes, found.tokens[:, -1])
        made[1].append(judged.nodes)
        scores = found.log_p.sum(axis=1)
        if settings.alpha:
            scores += settings.alpha * F.logsigmoid(judged.scores.double()).cpu().numpy()
        order = np.lexsort((-scores, found.owners))
        found, scores = found._replace(d_nodes=judged.nodes).select(order), scores[order]

        ends = found.tokens[:, -1] == rules.eos
        for row in np.flatnonzero(ends & (_ranks(found.owners) < settings.beam)):
            if len(texts := finished[found.owners[row]]) < settings.beam:
                score = float(scores[row]) / (depth + 1) ** settings.length_penalty
                texts.append(Finished(found.tokens[row], found.log_p[row], score))
        is_open = np.array([len(texts) < settings.beam for texts in finished])
        found = found.select(~ends & is_open[found.owners])
        beams = found.select(_ranks(found.owners) < settings.beam)
        if not len(beams.owners):
            break
        step = generator.extend(beams.p_nodes, beams.tokens[:, -1])
        made[0].append(step.nodes)
        beams = beams._replace(p_nodes=step.nodes)
    for stepper, nodes in zip((generator, discriminator), made, strict=True):
        stepper.release(np.concatenate(nodes))
    return [sorted(texts, key=lambda text: -text.score) for texts in finished]


def _candidates(beams: _Beams, tokens: Ints, probs: Floats, count: int) -> _Beams:
    """The likeliest `count` extensions for each owner. `tokens` and `probs` are [B, C]."""
    require(
        (probs[:, 0] > 0).all(), "the generator's output is not a number; its weights are broken"
    )
    rows, columns = np.nonzero(probs > 0)
    tokens, log_p = tokens[rows, columns], np.log(probs[rows, columns])
    order = np.lexsort((-(beams.log_p.sum(axis=1)[rows] + log_p), beams.owners[rows]))
    kept = order[_ranks(beams.owners[rows[order]]) < count]
    parents = beams.select(rows[kept])
    return parents._replace(
        tokens=np.column_stack([parents.tokens, tokens[kept]]),
        log_p=np.column_stack([parents.log_p, log_p[kept]]),
    )


def _ranks(owners: Ints) -> Ints:
    """Each row's place among those of its owner. `owners` is sorted."""
    return np.arange(len(owners)) - np.searchsorted(owners, owners)
