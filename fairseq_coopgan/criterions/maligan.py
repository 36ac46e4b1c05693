"""`--criterion maligan` (Che et al., 2017)."""

from fairseq.criterions import register_criterion
from torch import Tensor

from fairseq_coopgan.criterions.adversarial import AdversarialConfig
from fairseq_coopgan.criterions.weighted import WeightedCriterion
from fairseq_coopgan.objectives import weights


@register_criterion("maligan", dataclass=AdversarialConfig)
class MaliGanCriterion(WeightedCriterion):
    def weigh(self, log_importance: Tensor, log_odds: Tensor) -> Tensor:
        return weights.maligan(log_odds)
