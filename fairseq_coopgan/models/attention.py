"""Attention for one step of nodes that sit anywhere in a forest of prefixes."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from fairseq_coopgan.decoding.stepper import Ints, on_device
from fairseq_coopgan.models.ancestors import Ancestors
from fairseq_coopgan.models.cache import NodeCache


class SourceAttention:
    """Nodes are lined up by input, so that a source's keys and values are never copied per node."""

    def __init__(self, inputs: Ints, is_token: Tensor) -> None:
        if len(is_token) == 1:  # one source serves all, as T5's empty one serves all prompts
            inputs = np.zeros_like(inputs)
        used, groups, counts = np.unique(inputs, return_inverse=True, return_counts=True)
        first, span = int(used[0]), int(used[-1] - used[0]) + 1
        self._sources: slice | Tensor
        if 3 * len(used) > span:  # reading a few idle sources costs less than gathering the rest
            self._sources, rows, self._count = slice(first, first + span), inputs - first, span
        else:
            self._sources, rows, self._count = on_device(used, is_token), groups, len(used)
        places = np.empty_like(inputs)
        places[inputs.argsort()] = np.arange(len(inputs)) - (counts.cumsum() - counts).repeat(
            counts
        )
        self._queries = int(counts.max())
        self._slots = on_device(rows * self._queries + places, is_token)
        self._mask = is_token[self._sources, None, None]

    def __call__(self, queries: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
        """`queries` [B, H * E] over `keys` and `values` [I, H, L, E]; gives [B, H * E]."""
        lined_up = queries.new_zeros(self._count * self._queries, queries.shape[1])
        lined_up.index_copy_(0, self._slots, queries)
        mixed = F.scaled_dot_product_attention(
            lined_up.view(self._count, self._queries, keys.shape[1], -1).transpose(1, 2),
            keys[self._sources],
            values[self._sources],
            self._mask,
            scale=scale,
        )
        return mixed.transpose(1, 2).reshape(len(lined_up), -1).index_select(0, self._slots)


class Attention:
    """Both kinds of attention for the nodes of one step."""

    def __init__(self, cache: "TransformerCache", nodes: Ints) -> None:
        depths = cache.depths[nodes]
        self.ancestors = Ancestors(nodes, cache.parents, depths, cache.states)
        self.positions = cache.tensor(depths)  # [B]
        self._cache, self._nodes = cache, cache.tensor(nodes)
        if cache.is_source_token is not None:
            self._source = SourceAttention(cache.inputs[nodes], cache.is_source_token)

    def over_prefix(self, layer: int, q: Tensor, k: Tensor, v: Tensor, scale: float) -> Tensor:
        """Store the nodes' own `k` and `v`, and attend to their ancestors. All are [B, H * E]."""
        states = self._cache.states[:, layer]  # [nodes, 2, H, E]
        own = torch.stack([k, v], 1).view(len(q), *states.shape[1:])
        states.index_put_((self._nodes,), own.to(states.dtype))
        return self.ancestors.attend(layer, q.reshape(len(q), *states.shape[2:]), scale).reshape(
            q.shape
        )

    def over_source(self, layer: int, queries: Tensor, scale: float) -> Tensor:
        keys, values = self._cache.sources[layer]
        return self._source(queries, keys, values, scale)


class TransformerCache(NodeCache):
    """A node keeps its own key and value of each layer. A subclass writes `step`."""

    chained_nodes = 1024  # a layer stores all keys before it attends

    def __init__(self, like: Tensor, layers: int, heads: int, head_width: int, start: int) -> None:
        super().__init__(like, (layers, 2, heads, head_width), start)
        self.is_source_token: Tensor | None = None
        self.sources: list[list[Tensor]] = []

    def set_sources(self, is_token: Tensor, keys_and_values: Sequence[Sequence[Tensor]]) -> None:
        """Each layer's keys and values, [I, L, H * E]."""
        heads = self.states.shape[3]
        self.is_source_token = is_token
        self.sources = [
            [part.unflatten(2, (heads, -1)).transpose(1, 2).contiguous() for part in layer]
            for layer in keys_and_values
        ]

    def advance(self, nodes: Ints, tokens: Tensor, is_start: bool) -> Tensor:
        return self.step(tokens, Attention(self, nodes))

    @abstractmethod
    def step(self, tokens: Tensor, attention: Attention) -> Tensor:
        """The architecture's forward pass on one token a row: [B] to [B, W]."""
