"""`--criterion sequence_cooling`: a temperature for whole texts, not for each token."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from fairseq.criterions import register_criterion
from fairseq.dataclass import FairseqDataclass
from torch import Tensor

from fairseq_coopgan.criterions import workers
from fairseq_coopgan.criterions.base import Batch, Outcome
from fairseq_coopgan.criterions.empirical import Empirical
from fairseq_coopgan.criterions.phrase_critic import PhraseCritic
from fairseq_coopgan.criterions.sampling import PROPOSALS, SamplingCriterion
from fairseq_coopgan.decoding.proposals import Request, propose_generator
from fairseq_coopgan.decoding.stepper import on_device
from fairseq_coopgan.errors import require
from fairseq_coopgan.models.access import evaluating, generator_of
from fairseq_coopgan.models.network import Encoded, Network
from fairseq_coopgan.models.scoring import Chunk, in_chunks, in_rows, previous_tokens
from fairseq_coopgan.objectives import cooling, phrases
from fairseq_coopgan.tasks.config import option


@dataclass
class CoolingConfig(FairseqDataclass):
    cooling_temperature: float = option(0.65, "T in the target p(text)^(1/T)")
    cooling_mle_weight: float = option(2.0, "weight of the real text's likelihood in the loss")
    cooling_discount: float = option(0.85, "how much a cost counts for each token that it is off")
    cooling_floor: float = option(0.0, "tokens that p gives less than this are driven out")
    cooling_loop_cost: float = option(
        3.0, "nats that a text pays for repeating a 4-gram of its own"
    )
    cooling_phrase_weight: float = option(
        25.0, "without a source: weight of the critic that counts phrases"
    )
    cooling_cap: float = option(1e-6, "without a source: no text is raised above this probability")
    cooling_copy_cost: float = option(
        30.0, "without a source: nats that copying a unique training line costs"
    )


@register_criterion("sequence_cooling", dataclass=CoolingConfig)
class CoolingCriterion(SamplingCriterion):
    def __init__(self, cfg: CoolingConfig, task: Any) -> None:
        super().__init__(task)
        require(0 < cfg.cooling_temperature < math.inf, "--cooling-temperature must be positive")
        for name in ("mle-weight", "phrase-weight", "copy-cost", "loop-cost"):
            value = getattr(cfg, f"cooling_{name.replace('-', '_')}")
            require(0 <= value < math.inf, f"--cooling-{name} must be 0 or more")
        for name in ("discount", "cap"):
            value = getattr(cfg, f"cooling_{name}")
            require(0 < value <= 1, f"--cooling-{name} must be above 0 and at most 1")
        require(0 <= cfg.cooling_floor < 1, "--cooling-floor must be 0 or more, and below 1")
        self._cfg = cfg

    @functools.cached_property
    def _training_text(self) -> Empirical:
        return Empirical(self.task.real_text(), False, self.padding_idx)

    @functools.cached_property
    def _critic(self) -> PhraseCritic | None:
        weight = self._cfg.cooling_phrase_weight
        return PhraseCritic(self.task, weight) if weight and not self.task.has_source else None

    def train_on(self, model: Any, batch: Batch) -> Outcome:
        cfg, generator, rows = self._cfg, generator_of(model), len(batch.target)
        request = self.request(batch, 1, PROPOSALS, model.anchor.update)
        with evaluating(model):
            drawn = propose_generator(generator.stepper(generator.encode(batch.source)), request)
        tokens = on_device(drawn.tokens, batch.target)
        encoded = generator.encode(batch.source)
        costs, log_q, log_p = self._steps(model, batch, encoded, request, tokens)
        is_copy, charges = torch.zeros(rows, dtype=torch.bool), torch.zeros(rows)
        if batch.source is None:  # a line that real text repeats is no sign of memorising
            is_copy = self._training_text.counts(tokens) == 1
            crowding = cooling.crowding(log_q.sum(1), log_p.sum(1), cfg.cooling_cap)
            charges = cfg.cooling_copy_cost * is_copy + crowding.cpu()

        later = self._consequences(batch, request, tokens, costs, charges)
        loss = (costs + later * log_q).sum()
        if cfg.cooling_mle_weight:
            loss = loss + cfg.cooling_mle_weight * self.reference_loss(generator, encoded, batch)
        means = {
            "loss": costs.detach().sum() / (tokens != self.padding_idx).sum(),
            "sample_copied": is_copy.sum() / rows,
        }
        return Outcome(loss, None, means | self.describe(drawn, batch))

    def validate_on(self, model: Any, batch: Batch) -> Outcome:
        nll = -batch.log_p(*batch.features(model)).sum()
        return Outcome(nll, float(nll), {})

    def _steps(
        self, model: Any, batch: Batch, encoded: Encoded | None, request: Request, tokens: Tensor
    ) -> cooling.Steps:
        """Each is [B, T], and 0 for padding."""
        is_token = tokens != self.padding_idx
        previous = previous_tokens(tokens, self.eos, self.padding_idx)

        def chunks(network: Network, sources: Encoded | None) -> list[Chunk]:
            features = network.features(sources, previous)
            rules, inputs = request.rules, request.inputs
            return list(in_chunks(network.logits, features, tokens, is_token, rules, inputs))

        own = chunks(generator_of(model), encoded)
        anchored = chunks(model.anchor.body, model.anchor.body.encode(batch.source))
        extras = self._critic.extras(own, tokens[is_token]) if self._critic else [None] * len(own)
        settings = self._cfg.cooling_temperature, self._cfg.cooling_floor
        parts = [
            cooling.steps(q.logits(), p.logits(), q.tokens, *settings, extra)
            for q, p, extra in zip(own, anchored, extras, strict=True)
        ]
        return cooling.Steps._make(in_rows(column, is_token) for column in zip(*parts, strict=True))

    def _consequences(
        self, batch: Batch, request: Request, tokens: Tensor, costs: Tensor, charges: Tensor
    ) -> Tensor:
        """[B, T], measured against the samples of all workers, which the critic then remembers."""
        widened = (0, request.rules.width - tokens.shape[1])  # the same on all workers
        columns = [F.pad(costs, widened).double(), F.pad(tokens, widened, value=self.padding_idx)]
        columns += [charges, batch.is_token.sum(1), self._repeats(batch.target)]
        group = workers.Group.gather(columns, batch.is_dummy)
        all_costs, all_tokens, all_charges, real_lengths, real_repeats = group.columns
        loops = cooling.looping(self._repeats(all_tokens), real_repeats)
        all_charges = all_charges + self._cfg.cooling_loop_cost * loops
        is_token = all_tokens != self.padding_idx
        if self._critic:
            self._critic.remember(all_tokens[is_token])
        all_costs = all_costs + cooling.token_price(all_costs, is_token.sum(1), real_lengths)
        later = cooling.consequences(all_costs, all_charges, is_token, self._cfg.cooling_discount)
        return group.own_part(later)[:, : tokens.shape[1]].to(costs)

    def _repeats(self, tokens: Tensor) -> Tensor:
        return torch.from_numpy(phrases.repeats(tokens.cpu().numpy(), self.eos, self.padding_idx))
