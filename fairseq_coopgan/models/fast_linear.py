"""Linear layers through oneDNN, which on many CPUs is twice as fast as torch's default library."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

WORTHWHILE_PRODUCTS = 1 << 18


def _product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


def _outer_sum(a: Tensor, b: Tensor) -> Tensor:
    """a^T b. The first factor of a product is copied, so the cheaper one goes first."""
    if a.numel() <= b.numel() + a.shape[1] * b.shape[1]:
        return _product(a.t(), b.t())
    return _product(b.t(), a.t()).t()


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _product(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rows, weight = ctx.saved_tensors
        gradients = gradient.contiguous()
        of_x, of_weight, of_bias = ctx.needs_input_grad
        return (
            _product(gradients, weight.t()) if of_x else None,
            _outer_sum(gradients, rows) if of_weight else None,
            gradients.sum(0) if of_bias else None,
        )


class FastLinear(nn.Linear):
    """Also stands in for GPT-2's `Conv1D`, whose weight is transposed."""

    is_transposed = False
    is_frozen = False  # then a copy of the weight is kept in oneDNN's own layout
    _packed: tuple[Any, Tensor] | None = None

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight.t() if self.is_transposed else self.weight
        is_float = x.is_cpu and x.dtype == weight.dtype == torch.float32
        if not is_float or x.numel() * len(weight) < WORTHWHILE_PRODUCTS:
            return F.linear(x, weight, self.bias)
        if torch.is_grad_enabled():  # reshaped out here, so that callers may write to the result
            rows = _Linear.apply(x.reshape(-1, x.shape[-1]), weight, self.bias)
            return rows.view(*x.shape[:-1], -1)
        return _product(x, self._pack(weight) if self.is_frozen else weight, self.bias)

    def _pack(self, weight: Tensor) -> Tensor:
        state = (weight.data_ptr(), weight._version)
        if self._packed is None or self._packed[0] != state:
            self._packed = state, torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), 32)
        return self._packed[1]

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_packed": None}


def use_fast_linear(model: nn.Module, is_frozen: bool) -> None:
    """Parameters and their names stay as they are."""
    if not torch.backends.mkldnn.is_available():
        return
    for module in list(model.modules()):
        layer: Any = module
        is_transposed = type(layer).__name__ == "Conv1D"
        if is_transposed or type(layer) is nn.Linear:
            layer.__class__, layer.is_transposed, layer.is_frozen = (
                FastLinear,
                is_transposed,
                is_frozen,
            )
            layer.out_features, layer.in_features = layer.weight.shape[
                :: -1 if is_transposed else 1
            ]
