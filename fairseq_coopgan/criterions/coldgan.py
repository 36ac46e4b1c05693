"""`--criterion coldgan` (Scialom et al., 2020)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from fairseq.criterions import register_criterion
from torch import Tensor

from fairseq_coopgan.criterions import workers
from fairseq_coopgan.criterions.adversarial import AdversarialConfig, Players
from fairseq_coopgan.criterions.base import Batch
from fairseq_coopgan.criterions.sampling import EXTRA_ROWS
from fairseq_coopgan.criterions.weighted import WeightedCriterion
from fairseq_coopgan.decoding.noise import keys_for, uniforms
from fairseq_coopgan.decoding.nucleus import Nucleus
from fairseq_coopgan.decoding.proposals import Proposal, Request, propose_mixture
from fairseq_coopgan.decoding.sampling import cooled
from fairseq_coopgan.decoding.stepper import Ints
from fairseq_coopgan.errors import require
from fairseq_coopgan.models.discriminator import Discriminator
from fairseq_coopgan.objectives import weights
from fairseq_coopgan.tasks.config import option

REMEMBERED = 1000


@dataclass
class ColdGanConfig(AdversarialConfig):
    coldgan_temperature: float = option(0.3, "of the cold policy")
    coldgan_epsilon: float = option(0.1, "share of the rows that come from the nucleus policy")
    coldgan_top_p: float = option(0.9, "mass of that nucleus")
    coldgan_clip: float = option(5.0, "the most that p / q counts")
    coldgan_replay: float = option(0.01, "share of D's negatives that it meets again later")


@register_criterion("coldgan", dataclass=ColdGanConfig)
class ColdGanCriterion(WeightedCriterion):
    opposes_its_proposal = True

    def __init__(self, cfg: ColdGanConfig, task: Any) -> None:
        super().__init__(cfg, task)
        require(
            min(cfg.coldgan_temperature, cfg.coldgan_clip) > 0,
            "--coldgan-temperature and --coldgan-clip must be positive",
        )
        require(
            0 <= cfg.coldgan_epsilon <= 1 and 0 <= cfg.coldgan_replay <= 1,
            "--coldgan-epsilon and --coldgan-replay must be from 0 to 1",
        )
        require(0 < cfg.coldgan_top_p <= 1, "--coldgan-top-p must be above 0 and at most 1")
        self._policies = cooled(cfg.coldgan_temperature), Nucleus(cfg.coldgan_top_p).truncate
        self._epsilon, self._clip = cfg.coldgan_epsilon, cfg.coldgan_clip
        self._replay = cfg.coldgan_replay

    def propose(self, players: Players, request: Request) -> Proposal:
        return propose_mixture(players.generator, request, *self._policies, self._epsilon)

    def weigh(self, log_importance: Tensor, log_odds: Tensor) -> Tensor:
        return weights.coldgan(log_importance, log_odds, self._clip)

    def discriminate(
        self, discriminator: Discriminator, batch: Batch, negatives: Ints
    ) -> tuple[Tensor, dict[str, Any]]:
        """A few negatives are stored, and for each an earlier one returns, with its real row."""
        loss, means = super().discriminate(discriminator, batch, negatives)
        if not discriminator.training:
            return loss, means
        ids, memory = batch.ids.cpu().numpy(), self.task.earlier_negatives
        noise = uniforms(keys_for(self.seed, EXTRA_ROWS, int(discriminator.updates), ids), 2)
        rows = np.flatnonzero((noise[:, 0] < self._replay) & (not batch.is_dummy))
        if len(rows) and memory:
            earlier = dict(memory[int(place * len(memory))] for place in noise[rows, 1])
            again = Batch.of(self.task.real_rows(list(earlier), like=batch.target), self.task)
            texts = [earlier[i] for i in again.ids.tolist()]
            width = max(map(len, texts))
            padded = np.array([text + [self.padding_idx] * (width - len(text)) for text in texts])
            loss = loss + super().discriminate(discriminator, again, padded)[0]
        own = [(int(ids[i]), negatives[i][negatives[i] != self.padding_idx].tolist()) for i in rows]
        memory += sorted(entry for part in workers.gather(own) for entry in part)
        del memory[:-REMEMBERED]
        return loss, means
