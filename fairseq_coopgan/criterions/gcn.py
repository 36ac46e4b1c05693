"""`--criterion gcn_cooperative`, and `discrete_gan`, which does not normalise its weights."""

from dataclasses import dataclass
from typing import Any

from fairseq.criterions import register_criterion
from fairseq.dataclass import ChoiceEnum
from torch import Tensor

from fairseq_coopgan.criterions.adversarial import AdversarialConfig, Players
from fairseq_coopgan.criterions.weighted import WeightedCriterion
from fairseq_coopgan.decoding import proposals
from fairseq_coopgan.decoding.mcts import require_within_limit
from fairseq_coopgan.decoding.nucleus import Nucleus
from fairseq_coopgan.errors import require
from fairseq_coopgan.objectives import weights
from fairseq_coopgan.tasks.config import mcts_settings, option, smc_settings

PROPOSALS: Any = ChoiceEnum(["generator", "nucleus", "mcts", "smc"])


@dataclass
class GcnConfig(AdversarialConfig):
    gcn_proposal: PROPOSALS = option(
        "generator", "what draws the rows that the generator learns from"
    )
    gcn_epsilon: float = option(0.1, "share of the rows that come from the generator itself")
    gcn_top_p: float = option(0.9, "mass of the `nucleus` proposal")


@register_criterion("gcn_cooperative", dataclass=GcnConfig)
class GcnCriterion(WeightedCriterion):
    def __init__(self, cfg: GcnConfig, task: Any) -> None:
        super().__init__(cfg, task)
        require(0 <= cfg.gcn_epsilon <= 1, "--gcn-epsilon must be from 0 to 1")
        require(0 < cfg.gcn_top_p <= 1, "--gcn-top-p must be above 0 and at most 1")
        self._proposal, self._epsilon = str(cfg.gcn_proposal), cfg.gcn_epsilon
        self._nucleus = Nucleus(cfg.gcn_top_p)
        self._mcts, self._smc = mcts_settings(task.cfg, task.has_source), smc_settings(task.cfg)
        if self._proposal in ("mcts", "smc"):
            self.require_a_guide(f"--gcn-proposal {self._proposal}")
        if self._proposal == "smc":
            self.per_source *= self._smc.particles

    def draw_negatives(self, players: Players, request: proposals.Request) -> proposals.Proposal:
        if self._proposal == "mcts":  # at the first update, not when the warm-up is over
            require_within_limit(self._mcts, request.rules)
        return super().draw_negatives(players, request)

    def propose(self, players: Players, request: proposals.Request) -> proposals.Proposal:
        generator = players.generator
        if self._proposal == "nucleus":
            return proposals.propose_nucleus(generator, request, self._nucleus, self._epsilon)
        if self._proposal == "mcts":
            guide = players.guide()
            return proposals.propose_mcts(generator, guide, request, self._mcts, self._epsilon)
        if self._proposal == "smc":
            return proposals.propose_smc(generator, players.guide(), request, self._smc)
        return super().propose(players, request)

    def weigh(self, log_importance: Tensor, log_odds: Tensor) -> Tensor:
        return weights.gcn(log_importance, log_odds)


@register_criterion("discrete_gan", dataclass=GcnConfig)
class DiscreteGanCriterion(GcnCriterion):
    def weigh(self, log_importance: Tensor, log_odds: Tensor) -> Tensor:
        return weights.discrete_gan(log_importance, log_odds)
