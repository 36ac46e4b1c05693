"""The methods that give each sample one weight."""

import numpy as np
import torch
from torch import Tensor

from fairseq_coopgan.criterions import workers
from fairseq_coopgan.criterions.adversarial import AdversarialCriterion, Lesson, Players
from fairseq_coopgan.criterions.base import Batch, rows_that_count
from fairseq_coopgan.criterions.sampling import PROPOSALS
from fairseq_coopgan.decoding.proposals import Proposal, Request, propose_generator
from fairseq_coopgan.objectives.weights import effective_sample_size


class WeightedCriterion(AdversarialCriterion):
    """A subclass writes `weigh`, and `propose` if it does not sample from p."""

    opposes_its_proposal = False  # D's negatives come from q^, not from p

    def propose(self, players: Players, request: Request) -> Proposal:
        """The sampler q^."""
        return propose_generator(players.generator, request)

    def weigh(self, log_importance: Tensor, log_odds: Tensor) -> Tensor:
        """The weights of all workers' rows."""
        raise NotImplementedError

    def draw_negatives(self, players: Players, request: Request) -> Proposal:
        if self.opposes_its_proposal:
            return self.propose(players, request)
        return super().draw_negatives(players, request)

    def teach(self, players: Players, batch: Batch) -> Lesson:
        # A group of one row, such as an epoch's last batch, would cancel D.
        per_source = max(self.per_source, 2 // (len(batch.target) * workers.world_size()))
        request = self.request(batch, per_source, PROPOSALS, players.update)
        proposal = self.propose(players, request)
        log_odds = players.verdicts(request.inputs, proposal.tokens)

        is_first = np.arange(len(log_odds)) < len(batch.target)  # to count the batch's own rows
        columns = (proposal.log_p - proposal.log_q, proposal.from_p, is_first)
        group = workers.Group.gather([log_odds, *map(torch.from_numpy, columns)], batch.is_dummy)
        all_odds, log_importance, from_p, counts_as_row = group.columns
        weights = self.weigh(log_importance, all_odds)
        sizes = weights.abs()
        on_p = (sizes[from_p].sum() / sizes.sum()).nan_to_num()
        means = {
            "ess": effective_sample_size(weights),
            "weight_on_p": on_p,
            "weight_on_g": 1 - on_p,
        }

        own = group.own_part(weights)
        rows = rows_that_count(own.abs(), sizes.max()).numpy()
        serves_d = self.opposes_its_proposal or proposal.from_p.all()
        negatives = proposal.every(per_source) if serves_d else None
        scaled = own[:, None] * counts_as_row.sum()
        return Lesson(request, proposal.tokens, scaled, rows, means, negatives)
