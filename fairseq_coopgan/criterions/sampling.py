"""What the criterions that draw from the generator share."""

from typing import Any

import numpy as np
from torch import Tensor

from fairseq_coopgan.criterions.base import Batch, CoopganCriterion
from fairseq_coopgan.decoding.noise import keys_for
from fairseq_coopgan.decoding.proposals import Proposal, Request
from fairseq_coopgan.errors import require
from fairseq_coopgan.metrics.diversity import distinct_share
from fairseq_coopgan.models.network import Encoded, Network

NEGATIVES, PROPOSALS, VALIDATION, EXTRA_ROWS = range(4)  # independent streams of randomness


class SamplingCriterion(CoopganCriterion):
    def __init__(self, task: Any) -> None:
        super().__init__(task)
        require(hasattr(task, "rules"), "this criterion draws samples, and needs --task coopgan")
        self.seed, self.eos = task.cfg.seed, task.target_dictionary.eos()

    def request(self, batch: Batch, per_source: int, stream: int, update: int) -> Request:
        ids = batch.ids.cpu().numpy()
        keys = keys_for(self.seed, stream, update, ids[:, None], np.arange(per_source)).flatten()
        inputs = np.zeros_like(ids) if batch.source is None else np.arange(len(ids))
        limits = np.full(inputs.max() + 1, self.task.longest_target())
        return Request(self.task.rules(limits), inputs.repeat(per_source), keys)

    def reference_loss(self, generator: Network, encoded: Encoded | None, batch: Batch) -> Tensor:
        return -batch.log_p(generator.logits, generator.features(encoded, batch.previous)).sum()

    def describe(self, samples: Proposal, batch: Batch) -> dict[str, Any]:
        """The entropy is in nats a token; at a fixed length, EOS is not one."""
        tokens = (samples.tokens != self.padding_idx).sum()
        chosen = tokens - len(samples.tokens) * (batch.rules is not None)
        return {
            "sample_entropy": -samples.log_p.sum() / chosen,
            "sample_length": tokens / len(samples.tokens) - 1,
            "sample_distinct": distinct_share([row.tobytes() for row in samples.tokens]),
        }
