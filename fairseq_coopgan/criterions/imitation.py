"""`--criterion rml_gan` and `selfgan`: the generator imitates a sampler that D has improved."""

from dataclasses import dataclass
from typing import Any

from fairseq.criterions import register_criterion
from fairseq.dataclass import ChoiceEnum
from torch import Tensor

from fairseq_coopgan.criterions.adversarial import AdversarialConfig, Players
from fairseq_coopgan.criterions.weighted import WeightedCriterion
from fairseq_coopgan.decoding.proposals import Proposal, Request, propose_mcts
from fairseq_coopgan.decoding.rejection import accept_by_discriminator
from fairseq_coopgan.decoding.smc import one_each, smc
from fairseq_coopgan.errors import require
from fairseq_coopgan.objectives import weights
from fairseq_coopgan.tasks.config import mcts_settings, option, smc_settings

SAMPLERS: Any = ChoiceEnum(["rejection", "smc"])


class ImitationCriterion(WeightedCriterion):
    def weigh(self, log_importance: Tensor, log_odds: Tensor) -> Tensor:
        return weights.equal(log_odds)


@dataclass
class RmlGanConfig(AdversarialConfig):
    rml_sampler: SAMPLERS = option("rejection", "how rows are drawn from q ~ p D")
    rml_max_draws: int = option(64, "the most draws that `rejection` makes for a row")


@register_criterion("rml_gan", dataclass=RmlGanConfig)
class RmlGanCriterion(ImitationCriterion):
    def __init__(self, cfg: RmlGanConfig, task: Any) -> None:
        super().__init__(cfg, task)
        require(cfg.rml_max_draws > 0, "--rml-max-draws must be positive")
        self._max_draws = cfg.rml_max_draws
        self._smc = smc_settings(task.cfg) if str(cfg.rml_sampler) == "smc" else None
        if self._smc:
            self.require_a_guide("--rml-sampler smc")

    def propose(self, players: Players, request: Request) -> Proposal:
        job = (request.rules, request.inputs, request.keys)
        if self._smc:
            particles = smc(players.generator, players.guide(), *job, self._smc)
            return Proposal.of(one_each(particles, request.keys))
        drawn = accept_by_discriminator(players.generator, players.verdicts, *job, self._max_draws)
        return Proposal.of(drawn)


@register_criterion("selfgan", dataclass=AdversarialConfig)
class SelfGanCriterion(ImitationCriterion):
    opposes_its_proposal = True

    def __init__(self, cfg: AdversarialConfig, task: Any) -> None:
        super().__init__(cfg, task)
        self.require_a_guide("--criterion selfgan")
        self._mcts = mcts_settings(task.cfg, task.has_source)

    def propose(self, players: Players, request: Request) -> Proposal:
        return propose_mcts(players.generator, players.guide(), request, self._mcts, epsilon=0)
