"""What the plugin's criterions share: the batch, the logs, and which rows need a backward pass."""

import math
from typing import Any, NamedTuple

import torch
from fairseq import utils
from fairseq.criterions import FairseqCriterion
from fairseq.logging import metrics
from torch import Tensor

from fairseq_coopgan.criterions.workers import inside_forward
from fairseq_coopgan.decoding.rules import Rules
from fairseq_coopgan.models.access import find_generator
from fairseq_coopgan.models.scoring import token_log_probs

NEGLIGIBLE = 1e-3  # of the heaviest row's weight
MEAN = "mean:"


class Batch(NamedTuple):
    ids: Tensor  # [B]
    source: Tensor | None  # [B, L]
    previous: Tensor  # [B, T]
    target: Tensor  # [B, T]
    is_token: Tensor  # [B, T]
    rules: Rules | None  # what holds for real text
    sample: dict[str, Any]

    @classmethod
    def of(cls, sample: dict[str, Any], task: Any) -> "Batch":
        pad = task.target_dictionary.pad()
        rules = task.rules_of_real_text() if hasattr(task, "rules") else None
        given, target = sample["net_input"], sample["target"]
        source = given["src_tokens"] if "prev_output_tokens" in given else None
        previous = given.get("prev_output_tokens", given["src_tokens"])
        return cls(sample["id"], source, previous, target, target != pad, rules, sample)

    @property
    def is_dummy(self) -> bool:
        return "is_dummy" in self.sample

    def select(self, rows: Tensor) -> "Batch":
        given = utils.apply_to_sample(lambda tensor: tensor[rows], self.sample["net_input"])
        columns = (None if column is None else column[rows] for column in self[:-2])
        return Batch._make([*columns, self.rules, {"net_input": given}])

    def features(self, model: Any) -> tuple[Any, Tensor]:
        """The model's output layer, and its input. An unknown architecture is taken whole."""
        if (network := find_generator(model)) is not None:
            return network.logits, network.features(network.encode(self.source), self.previous)
        output = model(**self.sample["net_input"])
        return torch.clone, model.get_normalized_probs(output, log_probs=True)

    def log_p(self, logits_of: Any, features: Tensor) -> Tensor:
        """[B] of the targets, from what `features` returns."""
        return token_log_probs(logits_of, features, self.target, self.is_token, self.rules).sum(1)


class Outcome(NamedTuple):
    loss: Tensor  # fairseq divides its gradient by the number of rows on all workers
    nll: float | None  # of the batch's own targets, in nats
    means: dict[str, Any]  # logged as averages over rows
    sums: dict[str, Any] = {}  # noqa: RUF012


class CoopganCriterion(FairseqCriterion):
    """A subclass writes `train_on` and `validate_on`, which get the bare model."""

    def train_on(self, model: Any, batch: Batch) -> Outcome:
        raise NotImplementedError

    def validate_on(self, model: Any, batch: Batch) -> Outcome:
        raise NotImplementedError

    def forward(self, model: Any, sample: dict[str, Any], reduce: bool = True) -> tuple[Any, ...]:
        batch = Batch.of(sample, self.task)
        step = self.train_on if model.training else self.validate_on
        loss, nll, means, sums = inside_forward(model, lambda bare: step(bare, batch))
        rows = len(batch.target)
        log = {
            "ntokens": int(batch.is_token.sum()),
            "nsentences": rows,
            "sample_size": rows,
            **sums,
        }
        log |= {MEAN + name: float(value) * rows for name, value in means.items()}
        if nll is not None:
            log["nll"] = nll
        return loss, rows, log

    @classmethod
    def reduce_metrics(cls, logs: list[dict[str, Any]]) -> None:
        def total(key: str) -> float:
            return float(sum(log.get(key, 0) for log in logs))

        rows, tokens = total("nsentences"), total("ntokens")
        if not rows:
            return
        if "nll" in logs[0]:
            for name in ("loss", "nll_loss"):
                metrics.log_scalar(name, total("nll") / tokens / math.log(2), tokens, round=3)
            metrics.log_derived("ppl", lambda meters: utils.get_perplexity(meters["nll_loss"].avg))
        for key in logs[0]:
            if key.startswith(MEAN):
                metrics.log_scalar(key.removeprefix(MEAN), total(key) / rows, rows, round=3)

    @staticmethod
    def logging_outputs_can_be_summed() -> bool:
        return True


def rows_that_count(weights: Tensor, heaviest: Tensor) -> Tensor:
    """The rows worth a backward pass. Each worker keeps one, so that all have gradients."""
    counts = weights > NEGLIGIBLE * heaviest
    counts[weights.argmax()] = True
    return torch.nonzero(counts)[:, 0]
