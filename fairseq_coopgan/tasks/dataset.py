"""Rows of ids as fairseq's batches. One line is one sequence."""

import enum
import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from fairseq import utils
from fairseq.data import FairseqDataset
from numpy.typing import NDArray
from torch import Tensor

from fairseq_coopgan.models.scoring import previous_tokens


@dataclass
class Side:
    """Rows that end in EOS. One longer than `limit` is cut, and keeps its EOS."""

    rows: Any
    full_sizes: NDArray
    limit: int

    def __post_init__(self) -> None:
        self.sizes = np.minimum(self.full_sizes, self.limit).astype(np.int64)

    @classmethod
    def of(cls, rows: Sequence[Any], limit: int) -> "Side":
        return cls([torch.as_tensor(row) for row in rows], np.array([len(r) for r in rows]), limit)

    def __getitem__(self, index: int) -> Tensor:
        row = self.rows[index]
        return row if row.numel() <= self.limit else torch.cat([row[: self.limit - 1], row[-1:]])


class Order(enum.Enum):
    GIVEN = enum.auto()
    BY_LENGTH = enum.auto()
    SHUFFLED_BY_LENGTH = enum.auto()  # rows of a length are dealt anew each epoch
    SHUFFLED = enum.auto()


class TextDataset(FairseqDataset):
    """With only targets, batches are a language model's. Prompts take the place of sources."""

    def __init__(
        self, sources: Side | None, targets: Side | None, pad: int, eos: int, order: Order
    ) -> None:
        self.sources, self.targets, self._pad, self._eos = sources, targets, pad, eos
        self._sides = [side for side in (sources, targets) if side is not None]
        self._order, self._epoch = order, 1
        self.sizes = np.max([side.sizes for side in self._sides], axis=0)
        self.ids = np.arange(len(self.sizes))  # the rows that are batched
        self.constraints: Tensor | None = None  # of fairseq-interactive's `--constraints`

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, index: int) -> dict[str, Any]:
        return {
            "id": index,
            "source": None if self.sources is None else self.sources[index],
            "target": None if self.targets is None else self.targets[index],
        }

    def collater(self, items: list[dict[str, Any]]) -> dict[str, Any]:
        if not items:
            return {}
        if self.sources is not None and self._order is not Order.GIVEN:
            items = sorted(items, key=lambda item: -len(item["source"]))  # for fairseq's LSTM
        target, given = None, {}
        if self.targets is not None:
            target = self._padded(items, "target", "right")
            given["src_tokens"] = previous_tokens(target, self._eos, self._pad)
        if self.sources is not None:
            if target is not None:
                given["prev_output_tokens"] = given["src_tokens"]
            given["src_tokens"] = self._padded(items, "source", "left")
        given["src_lengths"] = (given["src_tokens"] != self._pad).sum(1)
        ids = torch.tensor([item["id"] for item in items])
        return {
            **({} if self.constraints is None else {"constraints": self.constraints[ids]}),
            "id": ids,
            "nsentences": len(items),
            "ntokens": int(
                ((given["src_tokens"] if target is None else target) != self._pad).sum()
            ),
            "net_input": given,
            "target": target,
        }

    def batch(self, ids: Iterable[int], device: torch.device) -> dict[str, Any]:
        sample = self.collater([self[i] for i in ids])
        return utils.apply_to_sample(lambda tensor: tensor.to(device), sample)

    @functools.cached_property
    def longest_target(self) -> int:
        assert self.targets is not None
        return int(self.targets.sizes[self.ids].max())

    def _padded(self, items: list[dict[str, Any]], name: str, side: str) -> Tensor:
        rows = [item[name] for item in items]
        return torch.nn.utils.rnn.pad_sequence(rows, True, self._pad, side)

    def num_tokens(self, index: int) -> int:
        return int(self.sizes[index])

    def num_tokens_vec(self, indices: NDArray) -> NDArray:
        return self.sizes[indices]

    def size(self, index: int) -> int:
        return self.num_tokens(index)

    def set_epoch(self, epoch: int) -> None:
        self._epoch = epoch

    @property
    def can_reuse_epoch_itr_across_epochs(self) -> bool:
        return self._order in (Order.GIVEN, Order.BY_LENGTH)

    def ordered_indices(self) -> NDArray:
        ids = self.ids
        if not self.can_reuse_epoch_itr_across_epochs:  # fairseq seeds numpy alike for all epochs
            ids = np.random.default_rng([np.random.randint(1 << 31), self._epoch]).permutation(ids)
        if self._order in (Order.GIVEN, Order.SHUFFLED):
            return ids
        return ids[np.lexsort([side.sizes[ids] for side in reversed(self._sides)])]

    def filter_indices_by_size(self, indices: NDArray, limits: Any) -> tuple[NDArray, list[int]]:
        """Rows are already within the model's limits, but `--max-tokens` may be lower."""
        fits = self.sizes[indices] <= np.max(limits)
        return indices[fits], indices[~fits].tolist()
