"""How criterions and searches get at a fairseq model's networks."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from fairseq.models.lstm import LSTMDecoder, LSTMEncoder

from fairseq_coopgan.errors import UserError
from fairseq_coopgan.models.architectures import NetworkModel
from fairseq_coopgan.models.discriminator import Discriminator
from fairseq_coopgan.models.network import Network
from fairseq_coopgan.models.stock_lstm import StockLstm
from fairseq_coopgan.models.stock_transformer import StockTransformer

TRANSFORMER = "fairseq.models.transformer."


def find_generator(model: Any) -> Network | None:
    """None for an architecture without a stepper. A subclass may compute anything, so has none."""
    if isinstance(model, NetworkModel):
        return model.network
    parts = [getattr(model, name) for name in ("encoder", "decoder") if hasattr(model, name)]
    kinds = {type(part) for part in parts}
    if LSTMDecoder in kinds and kinds <= {LSTMEncoder, LSTMDecoder}:
        return StockLstm(model)
    if hasattr(model, "decoder") and all(k.__module__.startswith(TRANSFORMER) for k in kinds):
        return StockTransformer(model)
    return None


def generator_of(model: Any) -> Network:
    if (network := find_generator(model)) is None:
        raise UserError(
            f"{type(model).__name__} has no stepper, so it works only with --search beam and "
            "without a discriminator; these have one: coopgan_lstm, coopgan_hf, coopgan_leakgan, "
            "lstm, lstm_lm, transformer, transformer_lm"
        )
    return network


def discriminator_of(model: Any) -> Discriminator | None:
    return getattr(model, "discriminator", None)


def trained_discriminator(model: Any) -> Discriminator:
    discriminator = discriminator_of(model)
    if discriminator is None or not discriminator.updates:
        raise UserError(
            "this checkpoint has no trained discriminator; train one with fairseq-train "
            "--criterion gcn_cooperative --gcn-freeze-generator --finetune-from-model CHECKPOINT"
        )
    return discriminator


@contextmanager
def evaluating(model: torch.nn.Module) -> Iterator[None]:
    """No dropout and no gradients. Training mode is restored afterwards."""
    was_training = model.training
    if was_training:
        model.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        torch.clear_autocast_cache()  # weights cast without gradients would be reused with them
        if was_training:
            model.train()
