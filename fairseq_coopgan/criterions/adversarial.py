"""The one adversarial loop. A method is a sampler, a weighting rule and a source of negatives."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Optional

import numpy as np
import torch
import torch.nn.functional as F
from fairseq.dataclass import FairseqDataclass
from torch import Tensor

from fairseq_coopgan.criterions import workers
from fairseq_coopgan.criterions.base import Batch, CoopganCriterion, Outcome, rows_that_count
from fairseq_coopgan.decoding.noise import keys_for
from fairseq_coopgan.decoding.proposals import Proposal, Request, propose_generator
from fairseq_coopgan.decoding.stepper import Ints, Stepper, on_device
from fairseq_coopgan.errors import require
from fairseq_coopgan.metrics.diversity import distinct_share
from fairseq_coopgan.models.access import evaluating, generator_of
from fairseq_coopgan.models.discriminator import Discriminator
from fairseq_coopgan.models.network import Encoded, select
from fairseq_coopgan.models.scoring import sequence_log_probs
from fairseq_coopgan.objectives import cooperative

NEGATIVES, PROPOSALS, VALIDATION = range(3)  # independent streams of randomness


@dataclass
class AdversarialConfig(FairseqDataclass):
    disc_arch: Optional[str] = field(
        default=None,
        metadata={
            "help": "a new discriminator: `generator` starts as a copy of it (the default), "
            "`lstm` is a small network of its own, `hf:NAME` another pretrained model"
        },
    )
    disc_dim: int = field(default=128, metadata={"help": "size of `--disc-arch lstm`"})
    disc_warmup: int = field(
        default=200,
        metadata={"help": "updates that D must have had before the generator starts to learn"},
    )
    gcn_freeze_generator: bool = field(default=False, metadata={"help": "train only D"})
    gcn_mle_weight: float = field(
        default=0.0, metadata={"help": "weight of the references' likelihood in the loss"}
    )
    gcn_samples_per_source: int = field(
        default=1, metadata={"help": "rows that the generator learns from, for each of the batch"}
    )


class Players(NamedTuple):
    """Both networks on one batch, with dropout off."""

    generator: Stepper
    discriminator: Discriminator
    encoded_for_discriminator: Encoded | None


class _Weighted(NamedTuple):
    request: Request
    tokens: Tensor  # [B, T]
    weights: Tensor  # [B] this worker's, scaled for fairseq's division by the number of rows
    rows: Tensor  # those worth a backward pass
    means: dict[str, Any]


class AdversarialCriterion(CoopganCriterion):
    """Both networks learn in one step, so the weights come from D as it was before it."""

    def __init__(self, cfg: AdversarialConfig, task: Any) -> None:
        super().__init__(task)
        require(hasattr(task, "rules"), "an adversarial criterion needs --task coopgan")
        require(cfg.gcn_samples_per_source > 0, "--gcn-samples-per-source must be positive")
        require(cfg.gcn_mle_weight >= 0, "--gcn-mle-weight cannot be negative")
        self._per_source, self._mle_weight = cfg.gcn_samples_per_source, cfg.gcn_mle_weight
        self._seed, self._eos = task.cfg.seed, task.target_dictionary.eos()

    def propose(self, players: Players, request: Request) -> Proposal:
        """The sampler q^."""
        raise NotImplementedError

    def weigh(self, log_importance: Tensor, log_odds: Tensor) -> Tensor:
        """The weights of all workers' rows."""
        raise NotImplementedError

    def train_on(self, model: Any, batch: Batch) -> Outcome:
        generator, discriminator = generator_of(model), model.discriminator
        update, weighted = int(discriminator.updates), None
        with evaluating(model):
            stepper = generator.stepper(generator.encode(batch.source))
            if self.task.generator_learns(model):
                # A group of one row, such as an epoch's last batch, would cancel D.
                per_source = max(self._per_source, 2 // (len(batch.target) * workers.world_size()))
                request = self._request(batch, per_source, PROPOSALS, update)
                players = Players(stepper, discriminator, discriminator.body.encode(batch.source))
                proposal = self.propose(players, request)
                weighted = self._weigh_proposal(players, request, proposal, batch)
            if weighted and proposal.from_p.all():
                negatives = Proposal._make(column[::per_source] for column in proposal)
            else:
                negatives = propose_generator(stepper, self._request(batch, 1, NEGATIVES, update))

        loss, means = self._discriminate(discriminator, batch, negatives)
        means |= _describe(negatives, self.padding_idx)
        if weighted:
            loss = loss + self._generator_loss(model, batch, weighted)
            means |= weighted.means
        elif workers.world_size() > 1:  # `pytorch_ddp` waits for a gradient of every parameter
            loss = loss + 0 * sum(p.flatten()[0] for p in generator.parameters() if p.requires_grad)
        return Outcome(loss, None, {"loss": loss.detach() / len(batch.target), **means})

    def validate_on(self, model: Any, batch: Batch) -> Outcome:
        generator = generator_of(model)
        encoded = generator.encode(batch.source)
        request = self._request(batch, 1, VALIDATION, update=0)
        negatives = propose_generator(generator.stepper(encoded), request)
        _, means = self._discriminate(model.discriminator, batch, negatives)
        nll = -sequence_log_probs(
            generator, encoded, batch.target, self._eos, self.padding_idx
        ).sum()
        return Outcome(nll, float(nll), means | _describe(negatives, self.padding_idx))

    def _request(self, batch: Batch, per_source: int, stream: int, update: int) -> Request:
        ids = batch.ids.cpu().numpy()
        keys = keys_for(self._seed, stream, update, ids[:, None], np.arange(per_source)).flatten()
        inputs = np.zeros_like(ids) if batch.source is None else np.arange(len(ids))
        limits = np.full(inputs.max() + 1, self.task.longest_target())
        return Request(self.task.rules(limits), inputs.repeat(per_source), keys)

    def _weigh_proposal(
        self, players: Players, request: Request, proposal: Proposal, batch: Batch
    ) -> _Weighted:
        tokens = on_device(proposal.tokens, batch.target)
        encoded = select(players.encoded_for_discriminator, request.inputs)
        log_odds = players.discriminator(encoded, tokens, tokens != self.padding_idx)[:, -1]
        is_first = np.arange(len(tokens)) < len(batch.target)  # to count the batch's own rows
        columns = map(
            torch.from_numpy, (proposal.log_p - proposal.log_q, proposal.from_p, is_first)
        )
        group = workers.Group.gather([log_odds, *columns], batch.is_dummy)
        all_odds, log_importance, from_p, counts_as_row = group.columns
        weights = self.weigh(log_importance, all_odds)
        on_p = weights[from_p].sum() / weights.sum()
        means = {
            "ess": cooperative.effective_sample_size(weights),
            "weight_on_p": on_p,
            "weight_on_g": 1 - on_p,
        }
        own = group.own_part(weights)
        rows = rows_that_count(own, weights.max())
        return _Weighted(request, tokens, own * counts_as_row.sum(), rows, means)

    def _generator_loss(self, model: Any, batch: Batch, weighted: _Weighted) -> Tensor:
        generator, special = generator_of(model), (self._eos, self.padding_idx)
        inputs: Ints = weighted.request.inputs[weighted.rows.numpy()]
        if self._mle_weight or batch.source is None:
            everything = generator.encode(batch.source)
            encoded = select(everything, inputs)
        else:
            needed, places = np.unique(inputs, return_inverse=True)
            encoded = select(generator.encode(batch.source[needed]), places)
        tokens = weighted.tokens[weighted.rows]
        log_p = sequence_log_probs(
            generator, encoded, tokens, *special, weighted.request.rules, inputs
        )
        loss = -(weighted.weights[weighted.rows].to(log_p) * log_p).sum()
        if self._mle_weight:
            log_p = sequence_log_probs(generator, everything, batch.target, *special)
            loss = loss - self._mle_weight * log_p.sum()
        return loss

    def _discriminate(
        self, discriminator: Discriminator, batch: Batch, negatives: Proposal
    ) -> tuple[Tensor, dict[str, Any]]:
        pad, rows = self.padding_idx, len(batch.target)
        parts = [batch.target, on_device(negatives.tokens, batch.target)]
        width = max(part.shape[1] for part in parts)
        tokens = torch.cat([F.pad(part, (0, width - part.shape[1]), value=pad) for part in parts])
        is_real, is_token = torch.arange(2 * rows, device=tokens.device) < rows, tokens != pad
        encoded = select(discriminator.body.encode(batch.source), np.tile(np.arange(rows), 2))
        log_odds = discriminator(encoded, tokens, is_token)
        loss = cooperative.discriminator_loss(log_odds, is_real, is_token)
        return loss, {
            "disc_loss": loss.detach() / is_token.sum(),
            "disc_accuracy": cooperative.correct_verdicts(log_odds[:, -1].detach(), is_real)
            / (2 * rows),
        }


def _describe(samples: Proposal, pad: int) -> dict[str, Any]:
    """Of draws from p. The entropy is in nats a token."""
    tokens = (samples.tokens != pad).sum()
    return {
        "sample_entropy": -samples.log_p.sum() / tokens,
        "sample_length": tokens / len(samples.tokens) - 1,
        "sample_distinct": distinct_share([row.tobytes() for row in samples.tokens]),
    }
