"""`--criterion seqgan` (Yu et al., 2017): a policy gradient, with a reward for each token."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from fairseq.criterions import register_criterion

from fairseq_coopgan.criterions.adversarial import (
    AdversarialConfig,
    AdversarialCriterion,
    Lesson,
    Players,
)
from fairseq_coopgan.criterions.base import Batch
from fairseq_coopgan.criterions.sampling import PROPOSALS
from fairseq_coopgan.decoding.proposals import Request, propose_generator
from fairseq_coopgan.decoding.rollouts import Reward, prefix_values
from fairseq_coopgan.decoding.stepper import Floats
from fairseq_coopgan.tasks.config import count_option, option


@dataclass
class RolloutConfig(AdversarialConfig):
    rollouts: int = option(16, "completions of each prefix")


class RolloutCriterion(AdversarialCriterion):
    """A subclass turns the values of the prefixes into weights."""

    first_depth = 0  # shorter prefixes need no value

    def __init__(self, cfg: RolloutConfig, task: Any) -> None:
        super().__init__(cfg, task)
        self._rollouts = count_option(cfg, "rollouts")

    def reward(self, players: Players, batch: Batch, request: Request) -> Reward:
        return lambda rows, texts: players.verdicts(request.inputs[rows], texts).double().sigmoid()

    def weigh(self, values: Floats, is_token: np.ndarray, batch: Batch) -> torch.Tensor:
        """[B, T] from `values` [B, T + 1], those of the prefixes of 0 to T tokens."""
        raise NotImplementedError

    def teach(self, players: Players, batch: Batch) -> Lesson:
        request = self.request(batch, self.per_source, PROPOSALS, players.update)
        drawn, reward = (
            propose_generator(players.generator, request),
            self.reward(players, batch, request),
        )
        is_token = drawn.tokens != self.padding_idx
        lengths = is_token.sum(axis=1)
        with players.discriminator.reading(self._rollouts * int(lengths @ lengths)):
            values = prefix_values(
                players.generator, request, drawn.tokens, reward, self._rollouts, self.first_depth
            )
        weights = self.weigh(values, is_token, batch) / self.per_source
        rows, means = np.arange(len(values)), {"reward": values[:, -1].mean()}
        return Lesson(request, drawn.tokens, weights, rows, means, drawn.every(self.per_source))


@dataclass
class SeqGanConfig(RolloutConfig):
    rollout_baseline: bool = option(False, "subtract the value of the prefix before each token")


@register_criterion("seqgan", dataclass=SeqGanConfig)
class SeqGanCriterion(RolloutCriterion):
    def __init__(self, cfg: SeqGanConfig, task: Any) -> None:
        super().__init__(cfg, task)
        self.first_depth = int(not cfg.rollout_baseline)

    def weigh(self, values: Floats, is_token: np.ndarray, batch: Batch) -> torch.Tensor:
        """The baseline does not depend on the token, so it changes only the gradient's noise."""
        return torch.from_numpy(values[:, 1:] if self.first_depth else np.diff(values))
