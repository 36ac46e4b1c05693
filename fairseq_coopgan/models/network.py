"""What the plugin needs from an architecture, whether it serves as generator or discriminator."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from torch import Tensor, nn

from fairseq_coopgan.decoding.stepper import Ints, Prompts, Stepper, on_device
from fairseq_coopgan.models.cache import NodeCache, Projected


class Encoded(NamedTuple):
    """Sources, encoded once."""

    states: Tensor  # [I, L, W]
    is_token: Tensor  # [I, L]
    initial: Tensor | None = None  # [I, ...] a recurrent decoder's first state


def select(encoded: Encoded | None, inputs: Ints) -> Encoded | None:
    """A source for each row."""
    if encoded is None:
        return None
    rows = on_device(inputs, encoded.states)
    initial = None if encoded.initial is None else encoded.initial.index_select(0, rows)
    return Encoded(encoded.states.index_select(0, rows), encoded.is_token[rows], initial)


class Network(nn.Module, ABC):
    """A causal network. As everywhere in fairseq, its first input token is EOS."""

    width: int  # W
    discriminator_lr = 1e-4  # what suits it as a discriminator

    @abstractmethod
    def encode(self, source: Tensor | None) -> Encoded | None:
        """`source` is [I, L], padded on either side."""

    @abstractmethod
    def features(self, encoded: Encoded | None, previous: Tensor) -> Tensor:
        """[B, T, W] after each of the tokens `previous` [B, T], with a source for each row."""

    @abstractmethod
    def logits(self, features: Tensor) -> Tensor:
        """[..., V]"""

    @abstractmethod
    def cache(self, encoded: Encoded | None) -> NodeCache:
        """Steps through `features`, with dropout off."""

    @abstractmethod
    def drop_output_layer(self) -> None:
        """A discriminator never calls `logits`."""

    def for_discriminator(self, features: Tensor) -> Tensor:
        """The features at a scale at which D's head learns in step with the rest."""
        return features

    def stepper(self, encoded: Encoded | None, prompts: Prompts = None) -> Stepper:
        return Projected(self.cache(encoded).prompted(prompts), self.logits)

    def any_parameter(self) -> Tensor:
        return next(self.parameters())


def padded_on(side: str, tokens: Tensor, pad: int) -> Tensor:
    """`tokens` [I, L] with the padding moved to the "left" or the "right"."""
    goes_last: Any = (tokens == pad) == (side == "right")
    return tokens.gather(1, goes_last.byte().argsort(dim=1, stable=True))
