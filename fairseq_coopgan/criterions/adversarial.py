"""The one adversarial loop. A method is a sampler, a weighting rule and a source of negatives."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple, Optional

import numpy as np
import torch
import torch.nn.functional as F
from fairseq.dataclass import FairseqDataclass
from torch import Tensor

from fairseq_coopgan.criterions import workers
from fairseq_coopgan.criterions.base import Batch, Outcome
from fairseq_coopgan.criterions.sampling import NEGATIVES, VALIDATION, SamplingCriterion
from fairseq_coopgan.decoding.proposals import Proposal, Request, propose_generator
from fairseq_coopgan.decoding.stepper import Ints, Stepper, on_device
from fairseq_coopgan.errors import require
from fairseq_coopgan.models.access import evaluating, generator_of
from fairseq_coopgan.models.discriminator import Discriminator
from fairseq_coopgan.models.network import Encoded, select
from fairseq_coopgan.models.scoring import network_log_probs
from fairseq_coopgan.objectives import discrimination
from fairseq_coopgan.tasks.config import count_option, option

MAX_PER_SOURCE = 100_000


@dataclass
class AdversarialConfig(FairseqDataclass):
    disc_arch: Optional[str] = option(
        None,
        "a new discriminator: `generator` starts as a copy of it, `lstm` is a small network of its "
        "own, `hf:NAME` another pretrained model, `conv` judges whole texts without a source",
    )
    disc_dim: Optional[int] = option(None, "size of `--disc-arch lstm` (128) or `conv` (100)")
    disc_warmup: int = option(
        200, "updates that D must have had before the generator starts to learn"
    )
    disc_steps: int = option(1, "after that, D's updates for each of the generator")
    gcn_freeze_generator: bool = option(False, "train only D")
    gcn_mle_weight: float = option(0.0, "weight of the references' likelihood in the loss")
    gcn_samples_per_source: int = option(
        1, "rows that the generator learns from, for each of the batch"
    )


class Players:
    """Both networks on one batch, with dropout off."""

    def __init__(self, model: Any, batch: Batch) -> None:
        network = generator_of(model)
        self.encoded = network.encode(batch.source)
        self.generator: Stepper = network.stepper(self.encoded)
        self.discriminator, self._source = model.discriminator, batch.source
        self.update = int(model.discriminator.updates)

    @functools.cached_property
    def encoded_for_discriminator(self) -> Encoded | None:
        return self.discriminator.body.encode(self._source)

    def guide(self) -> Stepper:
        return self.discriminator.stepper(self.encoded_for_discriminator)

    def verdicts(self, inputs: Ints, tokens: Ints) -> Tensor:
        return self.discriminator.verdicts(self.encoded_for_discriminator, inputs, tokens)


class Lesson(NamedTuple):
    """What this worker's generator learns from: the loss is - sum `weights` log p(token)."""

    request: Request
    tokens: Ints  # [B, T]
    weights: Tensor  # [B, T] or [B, 1]; fairseq divides them by the rows of all workers' batches
    rows: Ints  # those worth a backward pass
    means: dict[str, Any]
    negatives: Proposal | None  # a row for each of the batch, if these draws serve D too


class AdversarialCriterion(SamplingCriterion):
    """A subclass writes `teach`.

    Both networks learn in one step, so the weights come from D as it was before it.
    """

    def __init__(self, cfg: AdversarialConfig, task: Any) -> None:
        super().__init__(task)
        require(cfg.gcn_mle_weight >= 0, "--gcn-mle-weight cannot be negative")
        self.per_source = count_option(cfg, "gcn_samples_per_source", MAX_PER_SOURCE)
        self._mle_weight = cfg.gcn_mle_weight

    def teach(self, players: Players, batch: Batch) -> Lesson:
        raise NotImplementedError

    def draw_negatives(self, players: Players, request: Request) -> Proposal:
        return propose_generator(players.generator, request)

    def train_on(self, model: Any, batch: Batch) -> Outcome:
        with evaluating(model):
            players = Players(model, batch)
            lesson = self.teach(players, batch) if self.task.generator_learns(model) else None
            negatives = lesson and lesson.negatives
            if negatives is None:
                request = self.request(batch, 1, NEGATIVES, players.update)
                negatives = self.draw_negatives(players, request)

        loss, means = self.discriminate(model.discriminator, batch, negatives.tokens)
        means |= self.describe(negatives, batch)
        generator = generator_of(model)
        if lesson:
            loss = loss + self.generator_loss(generator, batch, lesson)
            means |= lesson.means
        elif workers.world_size() > 1:  # `pytorch_ddp` waits for a gradient of every parameter
            loss = loss + 0 * sum(p.flatten()[0] for p in generator.parameters() if p.requires_grad)
        return Outcome(loss, None, {"loss": loss.detach() / len(batch.target), **means})

    def validate_on(self, model: Any, batch: Batch) -> Outcome:
        players = Players(model, batch)
        negatives = self.draw_negatives(players, self.request(batch, 1, VALIDATION, update=0))
        _, means = self.discriminate(model.discriminator, batch, negatives.tokens)
        nll = self.reference_loss(generator_of(model), players.encoded, batch)
        return Outcome(nll, float(nll), means | self.describe(negatives, batch))

    def generator_loss(self, generator: Any, batch: Batch, lesson: Lesson) -> Tensor:
        inputs = lesson.request.inputs[lesson.rows]
        if self._mle_weight or batch.source is None:
            everything = generator.encode(batch.source)
            encoded = select(everything, inputs)
        else:
            needed, places = np.unique(inputs, return_inverse=True)
            encoded = select(generator.encode(batch.source[needed]), places)
        tokens = on_device(lesson.tokens[lesson.rows], batch.target)
        log_p = network_log_probs(
            generator, encoded, tokens, self.eos, self.padding_idx, lesson.request.rules, inputs
        )
        loss = -(lesson.weights[lesson.rows].to(log_p) * log_p).sum()
        if self._mle_weight:
            loss = loss + self._mle_weight * self.reference_loss(generator, everything, batch)
        return loss

    def discriminate(
        self, discriminator: Discriminator, batch: Batch, negatives: Ints
    ) -> tuple[Tensor, dict[str, Any]]:
        pad, rows = self.padding_idx, len(batch.target)
        parts = [batch.target, on_device(negatives, batch.target)]
        width = max(part.shape[1] for part in parts)
        tokens = torch.cat([F.pad(part, (0, width - part.shape[1]), value=pad) for part in parts])
        encoded = select(discriminator.body.encode(batch.source), np.tile(np.arange(rows), 2))
        features = discriminator.features(encoded, tokens, tokens != pad)
        is_judged = tokens[:, : features.shape[1]] != pad
        is_real = torch.arange(2 * rows, device=tokens.device) < rows
        loss, log_odds = self.discriminator_loss(discriminator, features, is_real, is_judged)
        correct = discrimination.correct_verdicts(log_odds[:, -1].detach(), is_real)
        return loss, {
            "disc_loss": loss.detach() / is_judged.sum(),
            "disc_accuracy": correct / (2 * rows),
            "disc_confidence": discrimination.confidence(log_odds[:, -1].detach()),
        }

    def discriminator_loss(
        self, discriminator: Discriminator, features: Tensor, is_real: Tensor, is_judged: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The loss, and the log-odds. The real rows come first, and then their negatives."""
        log_odds = discriminator.log_odds(features, is_judged)
        return discrimination.discriminator_loss(log_odds, is_real, is_judged), log_odds

    def require_a_guide(self, purpose: str) -> None:
        spec = self.task.record.discriminator
        require(
            spec is None or spec.arch != "conv",
            f"{purpose} needs a discriminator of prefixes, and --disc-arch conv judges whole texts",
        )
