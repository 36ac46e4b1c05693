"""`--criterion jsd_empirical`."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from fairseq import utils
from fairseq.criterions import register_criterion
from fairseq.dataclass import ChoiceEnum, FairseqDataclass
from fairseq.logging import metrics
from fairseq.logging.meters import MetersDict
from omegaconf import II
from torch import Tensor

from fairseq_coopgan.criterions import workers
from fairseq_coopgan.criterions.base import Batch, CoopganCriterion, Outcome, rows_that_count
from fairseq_coopgan.criterions.empirical import Empirical, Frequencies
from fairseq_coopgan.errors import UserError, require
from fairseq_coopgan.objectives import jsd
from fairseq_coopgan.objectives.weights import effective_sample_size

BATCH_RULES = {"softmax": jsd.softmax_weights, "raw": jsd.raw_weights, "minmax": jsd.minmax_weights}
NORMALIZATIONS: Any = ChoiceEnum([*BATCH_RULES, "none"])


@dataclass
class JsdConfig(FairseqDataclass):
    jsd_normalize: NORMALIZATIONS = field(
        default="softmax", metadata={"help": "how p is normalised over the batch"}
    )
    jsd_n: int = field(default=128, metadata={"help": "N in the weight u log(1 + 1 / (N u))"})
    jsd_no_length_correction: bool = field(
        default=False, metadata={"help": "compare rows by log p as it is, which favours short ones"}
    )
    train_subset: str = II("dataset.train_subset")


@register_criterion("jsd_empirical", dataclass=JsdConfig)
class JsdCriterion(CoopganCriterion):
    def __init__(self, cfg: JsdConfig, task: Any) -> None:
        super().__init__(task)
        require(cfg.jsd_n > 0, "--jsd-n must be positive")
        self._rule, self._n = BATCH_RULES.get(str(cfg.jsd_normalize)), cfg.jsd_n
        self._corrects_length = not cfg.jsd_no_length_correction
        self._has_dropout = False
        self._train_subset = cfg.train_subset
        self._empirical: dict[Any, Empirical] = {}

    def train_on(self, model: Any, batch: Batch) -> Outcome:
        """All rows are scored without gradients, and the few that carry weight again with."""
        logits_of, features = self._features(model, batch)
        with torch.no_grad():
            log_p = batch.log_p(logits_of, features)
        torch.clear_autocast_cache()  # weights cast without gradients would be reused with them
        lengths = batch.is_token.sum(1)
        if self._rule is None:
            seen = self._frequencies(batch, is_training=True)
            joint = log_p.cpu() + seen.log_p_source
            score = jsd.exact_weights(joint, seen.counts, seen.corpus_size)
        else:
            score = log_p
        group = workers.Group.gather([score, lengths], batch.is_dummy)
        weights = self._weigh(*group.columns)

        own = group.own_part(weights).to(log_p)
        rows = rows_that_count(own, weights.max().to(own))
        part = batch.select(rows)
        features = features[rows] if self._has_dropout else part.features(model)[1]
        kept = part.log_p(logits_of, features)
        shares = weights / weights.sum().clamp_min(1e-300)
        means = {
            "ess": effective_sample_size(weights),
            "length": lengths.double().mean() - 1,
            "weighted_length": shares @ (group.columns[1].double() - 1),
        }
        return Outcome(-len(weights) * (own[rows] * kept).sum(), -float(log_p.sum()), means)

    def _features(self, model: Any, batch: Batch) -> tuple[Any, Tensor]:
        """Both passes must see one network. So if it draws random numbers, its body runs only
        once, with gradients, and just the output layer is run again."""
        if not self._has_dropout:
            before = utils.get_rng_state()
            with torch.no_grad():
                result = batch.features(model)
            after = utils.get_rng_state()
            if all(torch.equal(before[name], after[name]) for name in before):
                return result
            self._has_dropout = True
            torch.clear_autocast_cache()
            utils.set_rng_state(before)
        return batch.features(model)

    def _weigh(self, scores: Tensor, lengths: Tensor) -> Tensor:
        if self._rule is None:
            return scores
        return self._rule(
            jsd.at_mean_length(scores, lengths) if self._corrects_length else scores, self._n
        )

    def validate_on(self, model: Any, batch: Batch) -> Outcome:
        log_p = batch.log_p(*batch.features(model)).cpu()
        seen = self._frequencies(batch, is_training=False)
        terms = jsd.log_gap_terms(log_p + seen.log_p_source, seen.counts, seen.corpus_size)
        # fairseq adds the workers' logs, so each logarithm travels in a slot of its own.
        sums = {}
        for rank in range(workers.world_size()):
            is_own = rank == workers.rank()
            sums[f"has_gap{rank}"] = float(is_own)
            sums[f"log_gap{rank}"] = float(terms.logsumexp(0)) if is_own else 0.0
        return Outcome(-log_p.sum(), -float(log_p.sum()), {}, sums)

    def _frequencies(self, batch: Batch, is_training: bool) -> Frequencies:
        splits = self.task.datasets
        for split in sorted(splits, key=lambda name: (name == self._train_subset) != is_training):
            dataset = splits[split]
            if dataset not in self._empirical:
                self._empirical[dataset] = Empirical(
                    dataset, batch.source is not None, self.padding_idx
                )
            if frequencies := self._empirical[dataset].frequencies(batch):
                return frequencies
        raise UserError(
            "jsd_empirical needs a task whose batches hold its dataset's rows unchanged"
        )

    @classmethod
    def reduce_metrics(cls, logs: list[dict[str, Any]]) -> None:
        super().reduce_metrics(logs)
        for log in logs:
            for rank in range(workers.world_size()):
                if log.get(f"has_gap{rank}"):
                    metrics.log_custom(LogSumMeter, "log_jsd_gap", float(log[f"log_gap{rank}"]))


class LogSumMeter(MetersDict._DerivedMeter):
    """A running log-sum-exp. fairseq keeps derived meters out of checkpoints, as it must this."""

    def __init__(self) -> None:
        super().__init__(lambda _: round(self.total, 3))
        self.reset()

    def reset(self) -> None:
        self.total = -math.inf

    def update(self, value: float) -> None:
        self.total = float(np.logaddexp(self.total, value))
