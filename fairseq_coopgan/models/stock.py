"""fairseq's own models as networks. These adapters share the model's modules."""

from typing import Any

import torch
from torch import Tensor, nn

from fairseq_coopgan.models.network import Network


class StockNetwork(Network):
    """What fairseq's LSTM and Transformer have in common."""

    def __init__(self, model: Any, width: int) -> None:
        super().__init__()
        self.encoder, self.decoder = getattr(model, "encoder", None), model.decoder
        self.width = width

    def logits(self, features: Tensor) -> Tensor:
        if self.decoder.adaptive_softmax is None:
            return self.decoder.output_layer(features)
        adaptive = self.decoder.adaptive_softmax  # its own `get_log_prob` has no gradient
        head, words = adaptive.head(features).log_softmax(-1), adaptive.cutoff[0]
        tails = [
            tail(features).log_softmax(-1) + head[..., words + i, None]
            for i, tail in enumerate(adaptive.tail)
        ]
        return torch.cat([head[..., :words], *tails], -1)

    def drop_output_layer(self) -> None:
        self.decoder.adaptive_softmax = None
        for name in ("fc_out", "output_projection"):
            if hasattr(self.decoder, name) and not self.decoder.share_input_output_embed:
                setattr(self.decoder, name, nn.Identity())
