import copy

import pytest
import torch
from transformers.pytorch_utils import Conv1D

from fairseq_coopgan.models.fast_linear import use_fast_linear

LAYERS = {
    "wide": lambda: torch.nn.Linear(24, 900),
    "narrow": lambda: torch.nn.Linear(900, 24, bias=False),
    "gpt2": lambda: Conv1D(300, 64),
}


@pytest.mark.parametrize("name", LAYERS)
def test_output_and_gradients_equal_torchs(name):
    plain = LAYERS[name]()
    fast = copy.deepcopy(plain)
    use_fast_linear(fast, is_frozen=False)
    x = torch.randn(30, 5, fast.in_features, requires_grad=True)

    def results(layer):
        out = layer(x if name == "gpt2" else x.transpose(0, 1)).mul_(0.5)
        return out, *torch.autograd.grad(out.square().sum(), [x, *layer.parameters()])

    torch.testing.assert_close(results(fast), results(plain), atol=1e-3, rtol=1e-4)


@torch.no_grad()
def test_a_frozen_layer_notices_new_weights():
    layer, x = torch.nn.Linear(24, 900), torch.randn(50, 24)
    use_fast_linear(layer, is_frozen=True)
    layer(x)
    layer.weight.mul_(2)
    torch.testing.assert_close(copy.deepcopy(layer)(x), layer(x))
    torch.testing.assert_close(layer(x), x @ layer.weight.t() + layer.bias)
