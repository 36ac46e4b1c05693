"""`--criterion rankgan` (Lin et al., 2017): SeqGAN, with a ranker in place of the classifier."""

from dataclasses import dataclass
from typing import Any

from fairseq.criterions import register_criterion
from torch import Tensor, arange

from fairseq_coopgan.criterions.adversarial import Players
from fairseq_coopgan.criterions.base import Batch
from fairseq_coopgan.criterions.sampling import EXTRA_ROWS
from fairseq_coopgan.criterions.seqgan import SeqGanConfig, SeqGanCriterion
from fairseq_coopgan.decoding.noise import keys_for, uniforms
from fairseq_coopgan.decoding.proposals import Request
from fairseq_coopgan.decoding.rollouts import Reward
from fairseq_coopgan.decoding.stepper import Ints, at_least_float32, on_device
from fairseq_coopgan.errors import require
from fairseq_coopgan.models.discriminator import Discriminator
from fairseq_coopgan.objectives.discrimination import rank_scores, ranking_loss
from fairseq_coopgan.tasks.config import count_option, option


@dataclass
class RankGanConfig(SeqGanConfig):
    rankgan_gamma: float = option(1.0, "scale of the cosines in the softmax")
    rankgan_references: int = option(4, "real texts that the others are measured against")


@register_criterion("rankgan", dataclass=RankGanConfig)
class RankGanCriterion(SeqGanCriterion):
    """A generated text is compared with the real one of its row, and the other way round."""

    def __init__(self, cfg: RankGanConfig, task: Any) -> None:
        super().__init__(cfg, task)
        require(cfg.rankgan_gamma > 0, "--rankgan-gamma must be positive")
        self._gamma, self._count = cfg.rankgan_gamma, count_option(cfg, "rankgan_references")

    def reward(self, players: Players, batch: Batch, request: Request) -> Reward:
        discriminator, encoded = players.discriminator, players.encoded_for_discriminator
        inputs, targets = request.inputs, batch.target.cpu().numpy()
        real = at_least_float32(
            discriminator.summaries(encoded, inputs[:: self.per_source], targets)
        )
        references = self.references(discriminator)

        def score(rows: Ints, texts: Ints) -> Tensor:
            features = at_least_float32(discriminator.summaries(encoded, inputs[rows], texts))
            rivals = real[on_device(rows // self.per_source, real)]
            return rank_scores(features, rivals, references, self._gamma)

        return score

    def discriminator_loss(
        self, discriminator: Discriminator, features: Tensor, is_real: Tensor, is_judged: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The head learns to classify, and leaves the features alone: searches can then use D."""
        loss, log_odds = super().discriminator_loss(
            discriminator, features.detach(), is_real, is_judged
        )
        real, generated = _last(features, is_judged).chunk(2)
        references = self.references(discriminator)
        return loss + ranking_loss(real, generated, references, self._gamma), log_odds

    def references(self, discriminator: Discriminator) -> Tensor:
        """[U, W] for training rows drawn anew at each update, the same on all workers."""
        update, ids = discriminator.updates, self.task.real_text().ids
        places = uniforms(keys_for(self.seed, EXTRA_ROWS, int(update)), self._count)[0] * len(ids)
        rows = Batch.of(self.task.real_rows(ids[places.astype(int)].tolist(), update), self.task)
        encoded = discriminator.body.encode(rows.source)
        features = discriminator.features(encoded, rows.target, rows.is_token)
        return _last(features, rows.is_token[:, : features.shape[1]])


def _last(features: Tensor, is_judged: Tensor) -> Tensor:
    return at_least_float32(features[arange(len(features)), is_judged.sum(1) - 1])
