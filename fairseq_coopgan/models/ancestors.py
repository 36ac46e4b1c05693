"""Attention from nodes to their ancestors, whose keys and values lie scattered in a pool."""

import numpy as np
import torch
import torch.nn.functional as F
from numba import njit
from numpy.typing import NDArray
from torch import Tensor

from fairseq_coopgan.decoding.stepper import Ints, on_device

IN_PLACE_TYPES = (torch.float32, torch.float64)


class Ancestors:
    """They are listed nearest first, each node being its own first. R is the most that one has."""

    def __init__(self, nodes: Ints, parents: Ints, depths: Ints, pool: Tensor) -> None:
        self._table, self._depths = _trace(nodes, parents, depths), depths  # [B, R], [B]
        self._pool, self.reach = pool, self._table.shape[1]  # [nodes, layers, 2, H, E]
        self._bias = pool.new_zeros(pool.shape[3], self.reach)
        self._gathering: tuple[Tensor, Tensor] | None = None

    def set_bias(self, by_distance: Tensor) -> None:
        """[H, R], added to every layer's scores."""
        self._bias = by_distance.to(self._pool.dtype).contiguous()

    def attend(self, layer: int, queries: Tensor, scale: float) -> Tensor:
        """[B, H, E] to [B, H, E]."""
        pool = self._pool
        if pool.is_cpu and pool.dtype in IN_PLACE_TYPES:  # gathering would cost half of a step
            arrays = ((queries * scale).contiguous().numpy(), pool.numpy(), self._bias.numpy())
            return torch.from_numpy(_attend_in_place(*arrays, layer, self._table, self._depths))
        if self._gathering is None:
            is_beyond = on_device(np.arange(self.reach) > self._depths[:, None], pool)
            mask = torch.where(is_beyond[:, None, None], -torch.inf, self._bias[:, None])
            self._gathering = on_device(self._table.flatten(), pool), mask
        rows, mask = self._gathering
        past = pool[:, layer].index_select(0, rows).unflatten(0, self._table.shape)
        keys, values = past.permute(2, 0, 3, 1, 4)
        return F.scaled_dot_product_attention(queries[:, :, None], keys, values, mask, scale=scale)


@njit(cache=True)
def _trace(nodes: Ints, parents: Ints, depths: Ints) -> Ints:
    table = np.empty((len(nodes), depths.max() + 1), np.int64)
    for row, node in enumerate(nodes):
        for distance in range(table.shape[1]):  # a start node is its own parent
            table[row, distance] = node
            node = parents[node]
    return table


@njit(cache=True, fastmath={"reassoc", "contract"})
def _attend_in_place(
    queries: NDArray, pool: NDArray, bias: NDArray, layer: int, table: Ints, depths: Ints
) -> NDArray:
    rows, heads, width = queries.shape
    mixed, scores = np.zeros_like(queries), np.empty_like(bias)
    for row in range(rows):
        count = depths[row] + 1
        for distance in range(count):
            node = table[row, distance]
            for head in range(heads):
                score = bias[head, distance]
                for i in range(width):
                    score += queries[row, head, i] * pool[node, layer, 0, head, i]
                scores[head, distance] = score
        for head in range(heads):
            highest, total = scores[head, :count].max(), 0.0
            for distance in range(count):
                scores[head, distance] = np.exp(scores[head, distance] - highest)
                total += scores[head, distance]
            for distance in range(count):
                scores[head, distance] /= total
        for distance in range(count):
            node = table[row, distance]
            for head in range(heads):
                share = scores[head, distance]
                for i in range(width):
                    mixed[row, head, i] += share * pool[node, layer, 1, head, i]
    return mixed
