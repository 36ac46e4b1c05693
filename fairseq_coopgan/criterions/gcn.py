"""`--criterion gcn_cooperative`."""

from dataclasses import dataclass, field
from typing import Any

from fairseq.criterions import register_criterion
from fairseq.dataclass import ChoiceEnum
from torch import Tensor

from fairseq_coopgan.criterions.adversarial import AdversarialConfig, AdversarialCriterion, Players
from fairseq_coopgan.decoding import proposals
from fairseq_coopgan.decoding.nucleus import Nucleus
from fairseq_coopgan.errors import require
from fairseq_coopgan.objectives.cooperative import gcn_weights
from fairseq_coopgan.tasks.config import mcts_settings

PROPOSALS: Any = ChoiceEnum(["generator", "nucleus", "mcts"])


@dataclass
class GcnConfig(AdversarialConfig):
    gcn_proposal: PROPOSALS = field(
        default="generator", metadata={"help": "what draws the rows that the generator learns from"}
    )
    gcn_epsilon: float = field(
        default=0.1, metadata={"help": "share of the rows that come from the generator itself"}
    )
    gcn_top_p: float = field(default=0.9, metadata={"help": "mass of the `nucleus` proposal"})


@register_criterion("gcn_cooperative", dataclass=GcnConfig)
class GcnCriterion(AdversarialCriterion):
    def __init__(self, cfg: GcnConfig, task: Any) -> None:
        super().__init__(cfg, task)
        require(0 <= cfg.gcn_epsilon <= 1, "--gcn-epsilon must be from 0 to 1")
        require(0 < cfg.gcn_top_p <= 1, "--gcn-top-p must be above 0 and at most 1")
        self._proposal, self._epsilon = str(cfg.gcn_proposal), cfg.gcn_epsilon
        self._nucleus = Nucleus(cfg.gcn_top_p)
        self._mcts = mcts_settings(task.cfg, task.has_source)

    def propose(self, players: Players, request: proposals.Request) -> proposals.Proposal:
        if self._proposal == "generator":
            return proposals.propose_generator(players.generator, request)
        if self._proposal == "nucleus":
            return proposals.propose_nucleus(
                players.generator, request, self._nucleus, self._epsilon
            )
        guide = players.discriminator.stepper(players.encoded_for_discriminator)
        return proposals.propose_mcts(players.generator, guide, request, self._mcts, self._epsilon)

    def weigh(self, log_importance: Tensor, log_odds: Tensor) -> Tensor:
        return gcn_weights(log_importance, log_odds)
