"""A causal, source-aware discriminator on any network."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fairseq_coopgan.decoding.stepper import Ints, Prompts, Step, Stepper, at_least_float32
from fairseq_coopgan.models.cache import NodeCache
from fairseq_coopgan.models.network import Encoded, Network

PARAM_GROUP = "discriminator"


def is_discriminators(parameter: Tensor) -> bool:
    """fairseq copies this mark to the float32 twins that it makes for half precision."""
    return getattr(parameter, "param_group", None) == PARAM_GROUP


class Discriminator(nn.Module):
    """The log-odds of a prefix are a sum with a term for each token.

    The best D has that form, since log p_data - log p does, and a fault seen early is not
    forgotten. The head starts at zero, so an untrained D is 1/2 everywhere.
    """

    updates: Tensor

    def __init__(self, body: Network, eos: int) -> None:
        super().__init__()
        body.drop_output_layer()
        self.body, self.eos = body.requires_grad_(), eos
        self.head = nn.Linear(body.width, 1)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)
        self.register_buffer("updates", torch.zeros((), dtype=torch.long))
        self.is_new = True  # no checkpoint has supplied its weights
        for parameter in self.parameters():
            parameter.param_group = PARAM_GROUP  # type: ignore[attr-defined]

    def terms(self, features: Tensor) -> Tensor:
        return at_least_float32(self.head(self.body.for_discriminator(features)))[..., 0]

    def forward(self, encoded: Encoded | None, tokens: Tensor, is_token: Tensor) -> Tensor:
        """[B, T] log-odds of every prefix of `tokens`. Over padding, the last one is repeated."""
        features = self.body.features(encoded, F.pad(tokens, (1, 0), value=self.eos))
        return (self.terms(features[:, 1:]) * is_token).cumsum(1)

    def stepper(self, encoded: Encoded | None, prompts: Prompts = None) -> Stepper:
        """A prompt is read but not judged: an odd one would push all values to 0 alike."""
        return _RunningSum(self, self.body.cache(encoded).prompted(prompts))

    def upgrade_state_dict_named(self, state_dict: dict[str, Any], name: str) -> None:
        """Called by fairseq before a load: a checkpoint without D leaves this one as it is."""
        self.is_new = f"{name}.updates" not in state_dict
        if self.is_new:
            state_dict.update(self.state_dict(prefix=f"{name}."))


class _RunningSum:
    def __init__(self, discriminator: Discriminator, cache: NodeCache) -> None:
        self._discriminator, self._cache = discriminator, cache
        self._sums = np.zeros(0)
        self.release = cache.release

    def start(self, inputs: Ints) -> Step:
        return self._store(self._cache.start(inputs).nodes, np.zeros(len(inputs)))

    def extend(self, nodes: Ints, tokens: Ints) -> Step:
        new, features = self._cache.extend(nodes, tokens)
        return self._store(
            new, self._sums[nodes] + self._discriminator.terms(features).cpu().numpy()
        )

    def _store(self, nodes: Ints, sums: Any) -> Step:
        if len(self._sums) < len(self._cache.states):
            self._sums = np.resize(self._sums, len(self._cache.states))
        self._sums[nodes] = sums
        return Step(nodes, torch.from_numpy(sums))
