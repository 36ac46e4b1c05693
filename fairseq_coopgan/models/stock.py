"""fairseq's own models as networks. These adapters share the model's modules."""

from typing import Any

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
        rows = features.reshape(1, -1, features.shape[-1])
        return self.decoder.adaptive_softmax.get_log_prob(rows, None).view(*features.shape[:-1], -1)

    def drop_output_layer(self) -> None:
        self.decoder.adaptive_softmax = None
        for name in ("fc_out", "output_projection"):
            if hasattr(self.decoder, name) and not self.decoder.share_input_output_embed:
                setattr(self.decoder, name, nn.Identity())
