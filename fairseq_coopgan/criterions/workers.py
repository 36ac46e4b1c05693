"""What a criterion must do to be right on several workers."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import torch
from fairseq.distributed import utils as distributed_utils
from torch import Tensor

T = TypeVar("T")


def world_size() -> int:
    return distributed_utils.get_data_parallel_world_size()


def rank() -> int:
    return distributed_utils.get_data_parallel_rank() if world_size() > 1 else 0


def gather(value: T) -> list[T]:
    """Every worker's value, in the order of their ranks."""
    if world_size() == 1:
        return [value]
    values: list[Any] = [None] * world_size()
    torch.distributed.all_gather_object(values, value, distributed_utils.get_data_parallel_group())
    return values


class Group(NamedTuple):
    """The rows of all workers in one forward pass."""

    columns: list[Tensor]  # each [m, ...], on the CPU
    own: slice
    own_size: int

    @classmethod
    def gather(cls, columns: list[Tensor], is_dummy: bool) -> "Group":
        size = len(columns[0])
        parts = gather([column.detach().cpu()[: 0 if is_dummy else size] for column in columns])
        start = sum(len(part[0]) for part in parts[: rank()])
        joined = [torch.cat(column) for column in zip(*parts, strict=True)]
        if not len(joined[0]):  # all are dummies, and fairseq discards their loss
            return cls([column.detach().cpu() for column in columns], slice(0, size), size)
        return cls(joined, slice(start, start + (0 if is_dummy else size)), size)

    def own_part(self, weights: Tensor) -> Tensor:
        part = weights[self.own]
        return part if len(part) else weights.new_zeros(self.own_size, *weights.shape[1:])


def unwrapped(model: Any) -> Any:
    while hasattr(model, "module"):
        model = model.module
    return model


def inside_forward(model: Any, compute: Callable[[Any], T]) -> T:
    """Run `compute` on the bare model as if it were its `forward`.

    `pytorch_ddp` syncs gradients only for what one call of the model returns. Calling parts of
    the model from outside lets the ranks drift apart silently.
    """
    bare = unwrapped(model)
    if bare is model:
        return compute(bare)

    def forward(_: int) -> T:
        del bare.forward  # `compute` may call the real one
        return compute(bare)

    bare.forward = forward
    return model(0)
