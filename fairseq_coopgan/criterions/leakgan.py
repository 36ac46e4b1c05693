"""`--criterion leakgan` (Guo et al., 2018)."""

from dataclasses import dataclass
from typing import Any, Optional

import numpy as np
import torch
import torch.nn.functional as F
from fairseq.criterions import register_criterion
from torch import Tensor

from fairseq_coopgan.criterions import workers
from fairseq_coopgan.criterions.adversarial import Lesson, Players
from fairseq_coopgan.criterions.base import Batch
from fairseq_coopgan.criterions.sampling import PROPOSALS
from fairseq_coopgan.criterions.seqgan import RolloutConfig, RolloutCriterion
from fairseq_coopgan.decoding.stepper import Floats, at_least_float32, on_device
from fairseq_coopgan.errors import require
from fairseq_coopgan.models.leakgan import HORIZON
from fairseq_coopgan.models.scoring import token_log_probs
from fairseq_coopgan.objectives import leakgan
from fairseq_coopgan.tasks.config import option


@dataclass
class LeakGanConfig(RolloutConfig):
    rollouts: int = option(4, "completions of each prefix")
    leakgan_rounds: int = option(15, "adversarial updates after each supervised stretch")
    leakgan_mle_updates: Optional[int] = option(
        None, "the generator's updates in a supervised stretch (default: an epoch's)"
    )


@register_criterion("leakgan", dataclass=LeakGanConfig)
class LeakGanCriterion(RolloutCriterion):
    """A lesson's weights are the manager's. In a supervised stretch its rows are the real ones."""

    first_depth = HORIZON

    def __init__(self, cfg: LeakGanConfig, task: Any) -> None:
        super().__init__(cfg, task)
        require(cfg.leakgan_rounds > 0, "--leakgan-rounds must be positive")
        require((cfg.leakgan_mle_updates or 0) >= 0, "--leakgan-mle-updates cannot be negative")
        require(not cfg.gcn_mle_weight, "--gcn-mle-weight: leakgan has --leakgan-mle-updates")
        self._rounds, self._mle_updates = cfg.leakgan_rounds, cfg.leakgan_mle_updates

    def teach(self, players: Players, batch: Batch) -> Lesson:
        if self._mle_updates is None:
            self._mle_updates = self.task.updates_an_epoch()
        done = self.task.schedule.generator_updates(players.update)
        if done % (self._mle_updates + self._rounds) >= self._mle_updates:
            return super().teach(players, batch)
        request, tokens = self.request(batch, 1, PROPOSALS, 0), batch.target.cpu().numpy()
        return Lesson(request, tokens, batch.is_token, np.arange(len(tokens)), {}, None)

    def weigh(self, values: Floats, is_token: np.ndarray, batch: Batch) -> Tensor:
        """A goal earns the value of the prefix at its horizon, ranked among all workers' rows."""
        width, missing = is_token.shape[1], self.task.longest_target() + 1 - is_token.shape[1]
        columns = leakgan.ahead(torch.from_numpy(values), HORIZON), torch.from_numpy(is_token)
        group = workers.Group.gather([F.pad(c, (0, missing)) for c in columns], batch.is_dummy)
        return group.own_part(leakgan.rescaled_by_rank(*group.columns))[:, :width]

    def generator_loss(self, generator: Any, batch: Batch, lesson: Lesson) -> Tensor:
        tokens = on_device(lesson.tokens, batch.target)
        read = F.pad(tokens, (1, 0), value=self.eos)
        leaked, goals = generator.plan(read)
        features = generator.features_given(goals[:, :-1].detach(), read[:, :-1])
        leaked, goals = at_least_float32(leaked), at_least_float32(goals[:, :-1])
        manager = lesson.weights.to(goals) * leakgan.goal_alignment(leaked, goals, HORIZON)

        is_supervised = lesson.negatives is None
        rules = batch.rules if is_supervised else lesson.request.rules
        worker = token_log_probs(
            generator.logits, features, tokens, tokens != self.padding_idx, rules
        )
        if not is_supervised:
            rewards = leakgan.intrinsic_rewards(leaked, goals.detach(), HORIZON)
            worker = worker * rewards / self.per_source
        return -(manager.sum() + worker.sum())
