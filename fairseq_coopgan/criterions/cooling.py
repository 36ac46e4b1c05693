"""`--criterion sequence_cooling`: a temperature for whole texts, not for each token."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from fairseq.criterions import register_criterion
from fairseq.dataclass import FairseqDataclass
from torch import Tensor

from fairseq_coopgan.criterions import workers
from fairseq_coopgan.criterions.base import Batch, Outcome
from fairseq_coopgan.criterions.empirical import Empirical
from fairseq_coopgan.criterions.sampling import PROPOSALS, SamplingCriterion
from fairseq_coopgan.decoding.proposals import Request, propose_generator
from fairseq_coopgan.decoding.stepper import at_least_float32, on_device
from fairseq_coopgan.errors import require
from fairseq_coopgan.models.access import evaluating, generator_of
from fairseq_coopgan.models.network import select
from fairseq_coopgan.models.scoring import chunk_size, previous_tokens
from fairseq_coopgan.objectives import cooling
from fairseq_coopgan.tasks.config import option


@dataclass
class CoolingConfig(FairseqDataclass):
    cooling_temperature: float = option(0.65, "T in the target p(text)^(1/T)")
    cooling_mle_weight: float = option(1.0, "weight of the real text's likelihood in the loss")
    cooling_copy_cost: float = option(
        12.0, "without a source: nats that copying a unique training line costs"
    )


@register_criterion("sequence_cooling", dataclass=CoolingConfig)
class CoolingCriterion(SamplingCriterion):
    def __init__(self, cfg: CoolingConfig, task: Any) -> None:
        super().__init__(task)
        require(0 < cfg.cooling_temperature < math.inf, "--cooling-temperature must be positive")
        require(0 <= cfg.cooling_copy_cost < math.inf, "--cooling-copy-cost must be 0 or more")
        require(0 <= cfg.cooling_mle_weight < math.inf, "--cooling-mle-weight must be 0 or more")
        self._temperature, self._copy_cost = cfg.cooling_temperature, cfg.cooling_copy_cost
        self._mle_weight = cfg.cooling_mle_weight

    @functools.cached_property
    def _training_text(self) -> Empirical:
        return Empirical(self.task.real_text(), False, self.padding_idx)

    def train_on(self, model: Any, batch: Batch) -> Outcome:
        generator, rows = generator_of(model), len(batch.target)
        request = self.request(batch, 1, PROPOSALS, model.anchor.update)
        with evaluating(model):
            drawn = propose_generator(generator.stepper(generator.encode(batch.source)), request)
        tokens = on_device(drawn.tokens, batch.target)
        is_token = tokens != self.padding_idx
        costs, log_q = self._steps(model, batch, request, tokens)
        is_copy = torch.zeros(rows, dtype=torch.bool)
        if batch.source is None:  # a line that real text repeats is no sign of memorising
            is_copy = self._training_text.counts(tokens) == 1

        widened = (0, request.rules.width - tokens.shape[1])  # the same on all workers
        columns = [F.pad(costs, widened).double(), F.pad(is_token, widened), is_copy]
        group = workers.Group.gather([*columns, batch.is_token.sum(1)], batch.is_dummy)
        all_costs, all_tokens, copies, real_lengths = group.columns
        price = cooling.token_price(all_costs, all_tokens.sum(1), real_lengths)
        later = cooling.consequences(all_costs + price, self._copy_cost * copies, all_tokens)
        later = group.own_part(later)[:, : tokens.shape[1]].to(log_q)
        means = {
            "loss": costs.detach().sum() / is_token.sum(),
            "sample_copied": is_copy.sum() / rows,
        }
        loss = (costs + later * log_q).sum()
        if self._mle_weight:
            loss = loss - self._mle_weight * batch.log_p(*batch.features(model)).sum()
        return Outcome(loss, None, means | self.describe(drawn, batch))

    def validate_on(self, model: Any, batch: Batch) -> Outcome:
        nll = -batch.log_p(*batch.features(model)).sum()
        return Outcome(nll, float(nll), {})

    def _steps(self, model: Any, batch: Batch, request: Request, tokens: Tensor) -> list[Tensor]:
        """The costs and log q, each [B, T] and 0 for padding."""
        is_token = tokens != self.padding_idx
        drawn = tokens[is_token]
        rows, depths = np.nonzero(is_token.cpu().numpy())
        inputs, previous = request.inputs[rows], previous_tokens(tokens, self.eos, self.padding_idx)

        def logits_in_chunks(network: Any) -> Any:
            encoded = select(network.encode(batch.source), request.inputs)
            features = network.features(encoded, previous)[is_token]
            size = chunk_size(features)
            for start, chunk in zip(range(0, len(rows), size), features.split(size), strict=True):
                span, logits = slice(start, start + size), at_least_float32(network.logits(chunk))
                # Unseen by autograd: what has probability 0 or 1 gets no gradient anyway.
                request.rules.apply(logits.detach(), inputs[span], depths[span])
                yield logits, drawn[span]

        chunks = map(logits_in_chunks, (generator_of(model), model.anchor.body))
        parts = [
            cooling.steps(logits, anchor_logits, chosen, self._temperature)
            for (logits, chosen), (anchor_logits, _) in zip(*chunks, strict=True)
        ]
        columns = map(torch.cat, zip(*parts, strict=True))
        return [flat.new_zeros(tokens.shape).masked_scatter(is_token, flat) for flat in columns]
