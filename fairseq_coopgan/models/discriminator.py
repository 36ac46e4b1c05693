"""What every discriminator offers, and the causal, source-aware one on any network."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fairseq_coopgan.decoding.sharing import last_scores
from fairseq_coopgan.decoding.stepper import Ints, Prompts, Step, Stepper, at_least_float32
from fairseq_coopgan.models.cache import NodeCache, Projected
from fairseq_coopgan.models.companion import Companion
from fairseq_coopgan.models.network import Encoded, Network

PARAM_GROUP = "discriminator"


def is_discriminators(parameter: Tensor) -> bool:
    """fairseq copies this mark to the float32 twins that it makes for half precision."""
    return getattr(parameter, "param_group", None) == PARAM_GROUP


class Discriminator(Companion, ABC):
    """It judges P prefixes of a text: all T of them, or only the whole.

    The head starts at zero, so an untrained D is 1/2 everywhere.
    """

    updates: Tensor

    def __init__(self, body: Any, eos: int, pad: int) -> None:
        super().__init__()
        self.body, self.eos, self.pad = body.requires_grad_(), eos, pad
        self.head = nn.Linear(body.width, 1)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)
        self.register_buffer("updates", torch.zeros((), dtype=torch.long))
        for parameter in self.parameters():
            parameter.param_group = PARAM_GROUP  # type: ignore[attr-defined]

    @abstractmethod
    def features(self, encoded: Encoded | None, tokens: Tensor, is_token: Tensor) -> Tensor:
        """[B, P, W], with a source in `encoded` for each row of `tokens` [B, T]."""

    @abstractmethod
    def log_odds(self, features: Tensor, is_judged: Tensor) -> Tensor:
        """[B, P]. Where not `is_judged` [B, P], the last value is repeated."""

    @abstractmethod
    def verdicts(
        self, encoded: Encoded | None, inputs: Ints, tokens: Ints, prompts: Prompts = None
    ) -> Tensor:
        """[B] log-odds of whole texts, for `inputs` [B]. Needs `evaluating`."""

    @abstractmethod
    def summaries(self, encoded: Encoded | None, inputs: Ints, tokens: Ints) -> Tensor:
        """[B, W] the last features of whole texts, likewise."""

    def forward(self, encoded: Encoded | None, tokens: Tensor, is_token: Tensor) -> Tensor:
        features = self.features(encoded, tokens, is_token)
        return self.log_odds(features, is_token[:, : features.shape[1]])

    def reading(self, tokens: int) -> AbstractContextManager[None]:
        """A hint that about so many tokens will be judged inside. Needs `evaluating`."""
        return nullcontext()

    def terms(self, features: Tensor) -> Tensor:
        return at_least_float32(self.head(features))[..., 0]


class CausalDiscriminator(Discriminator):
    """The log-odds of a prefix are a sum with a term for each token.

    The best D has that form, since log p_data - log p does, and a fault seen early is not
    forgotten.
    """

    body: Network

    def __init__(self, body: Network, eos: int, pad: int) -> None:
        body.drop_output_layer()
        super().__init__(body, eos, pad)

    def features(self, encoded: Encoded | None, tokens: Tensor, is_token: Tensor) -> Tensor:
        features = self.body.features(encoded, F.pad(tokens, (1, 0), value=self.eos))
        return self.body.for_discriminator(features[:, 1:])

    def log_odds(self, features: Tensor, is_judged: Tensor) -> Tensor:
        return (self.terms(features) * is_judged).cumsum(1)

    def verdicts(
        self, encoded: Encoded | None, inputs: Ints, tokens: Ints, prompts: Prompts = None
    ) -> Tensor:
        return last_scores(self.stepper(encoded, prompts), inputs, tokens, self.pad)

    def summaries(self, encoded: Encoded | None, inputs: Ints, tokens: Ints) -> Tensor:
        stepper = Projected(self.body.cache(encoded), self.body.for_discriminator)
        return last_scores(stepper, inputs, tokens, self.pad)

    def stepper(self, encoded: Encoded | None, prompts: Prompts = None) -> Stepper:
        """A prompt is read but not judged: an odd one would push all values to 0 alike."""
        return _RunningSum(self, self.body.cache(encoded).prompted(prompts))


class _RunningSum:
    def __init__(self, discriminator: CausalDiscriminator, cache: NodeCache) -> None:
        self._discriminator, self._cache = discriminator, cache
        self._sums = np.zeros(0)
        self.release = cache.release

    def start(self, inputs: Ints) -> Step:
        return self._store(self._cache.start(inputs).nodes, np.zeros(len(inputs)))

    def extend(self, nodes: Ints, tokens: Ints) -> Step:
        new, features = self._cache.extend(nodes, tokens)
        terms = self._discriminator.terms(self._discriminator.body.for_discriminator(features))
        return self._store(new, self._sums[nodes] + terms.cpu().numpy())

    def _store(self, nodes: Ints, sums: Any) -> Step:
        if len(self._sums) < len(self._cache.states):
            self._sums = np.resize(self._sums, len(self._cache.states))
        self._sums[nodes] = sums
        return Step(nodes, torch.from_numpy(sums))
