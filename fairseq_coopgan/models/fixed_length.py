"""Makes a model's own output obey `prepare --fixed-length`, for fairseq's criterions and beam."""

import functools
from typing import Any

from torch import Tensor

from fairseq_coopgan.data.vocabulary import Vocabulary
from fairseq_coopgan.errors import require
from fairseq_coopgan.models.architectures import NetworkModel

NEVER = -1e4  # the probability is 0 in any precision, and label smoothing stays finite


def fix_length(model: Any, vocabulary: Vocabulary) -> None:
    mask = functools.partial(_masked, vocabulary)
    if isinstance(model, NetworkModel):
        model.mask = mask
        return
    decoder = getattr(model, "decoder", None)
    require(
        decoder is not None and getattr(decoder, "adaptive_softmax", None) is None,
        "data of a fixed length needs a decoder with a plain softmax",
    )
    decoder.forward = functools.partial(_masked_forward, decoder, mask)  # type: ignore[union-attr]


def _masked_forward(decoder: Any, mask: Any, previous: Tensor, *args: Any, **options: Any) -> Any:
    logits, *rest = type(decoder).forward(decoder, previous, *args, **options)
    return mask(logits, previous.shape[1]), *rest


def _masked(vocabulary: Vocabulary, logits: Tensor, positions: int) -> Tensor:
    """`logits` [B, t, V] are the last t of `positions`. They are changed in place."""
    assert vocabulary.fixed_length
    last = max(0, vocabulary.fixed_length - (positions - logits.shape[1]))
    values = logits.detach()  # what has probability 0 or 1 gets no gradient anyway
    values[:, :, [*vocabulary.never_generated, vocabulary.eos]] = NEVER
    values[:, last:] = NEVER
    values[:, last:, vocabulary.eos] = 0
    return logits
