"""What the wrappers of transformers' models have in common."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fairseq_coopgan.models.network import Encoded, Network, padded_on


class HubNetwork(Network):
    """`model` is transformers' own, with its language-modelling head."""

    def __init__(self, model: Any, pad: int, eos: int) -> None:
        super().__init__()
        self.model, self.pad, self.eos = model, pad, eos
        self.width = model.config.hidden_size
        self.positions: int = getattr(model.config, "max_position_embeddings", 1 << 20)

    def logits(self, features: Tensor) -> Tensor:
        return self.model.lm_head(features)

    def for_discriminator(self, features: Tensor) -> Tensor:
        """T5's features are tiny, and a few of GPT-2's are huge."""
        return F.layer_norm(features, (self.width,), eps=1e-12) * self.width**-0.25

    def drop_output_layer(self) -> None:
        self.model.lm_head = nn.Identity()


class HubEncoderDecoder(HubNetwork):
    """Without a source, every row reads an empty one."""

    def encode(self, source: Tensor | None) -> Encoded | None:
        if source is None:
            return None
        source = padded_on("right", source, self.pad)
        is_token = source != self.pad
        out = self.model.get_encoder()(input_ids=source, attention_mask=is_token)
        return Encoded(out.last_hidden_state, is_token)

    def or_empty(self, encoded: Encoded | None) -> Encoded:
        if encoded is None:
            encoded = self.encode(torch.full((1, 1), self.eos, device=self.any_parameter().device))
        assert encoded is not None
        return encoded

    def features(self, encoded: Encoded | None, previous: Tensor) -> Tensor:
        encoded, previous = self.or_empty(encoded), previous.clone()
        previous[:, 0] = self.model.config.decoder_start_token_id
        return self.model.get_decoder()(
            input_ids=previous,
            encoder_hidden_states=encoded.states.expand(len(previous), -1, -1),
            encoder_attention_mask=encoded.is_token.expand(len(previous), -1),
            use_cache=False,
        ).last_hidden_state
