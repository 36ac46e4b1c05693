"""The T5 family."""

from typing import Any

import torch
from torch import Tensor

from fairseq_coopgan.models.attention import Attention, TransformerCache
from fairseq_coopgan.models.cache import NodeCache
from fairseq_coopgan.models.hf_base import HubEncoderDecoder
from fairseq_coopgan.models.network import Encoded


class T5(HubEncoderDecoder):
    discriminator_lr = 3e-4

    def features(self, encoded: Encoded | None, previous: Tensor) -> Tensor:
        return super().features(encoded, previous) * _output_scale(self.model.config)

    def cache(self, encoded: Encoded | None) -> NodeCache:
        return T5Cache(self.model, self.or_empty(encoded))


def _output_scale(config: Any) -> float:
    return config.d_model**-0.5 if getattr(config, "scale_decoder_outputs", False) else 1.0


class T5Cache(TransformerCache):
    def __init__(self, model: Any, encoded: Encoded) -> None:
        config, self._decoder = model.config, model.decoder
        shape = (len(self._decoder.block), config.num_heads, config.d_kv)
        super().__init__(model.shared.weight, *shape, config.decoder_start_token_id)
        self._scale, self._bias = _output_scale(config), self.states.new_empty(0, 0)
        crosses = [block.layer[1].EncDecAttention for block in self._decoder.block]
        self.set_sources(
            encoded.is_token, [(c.k(encoded.states), c.v(encoded.states)) for c in crosses]
        )

    def _bias_by_distance(self, reach: int) -> Tensor:
        """Ancestors are listed nearest first, so one vector serves nodes of every depth."""
        if reach > self._bias.shape[1]:
            first = self._decoder.block[0].layer[0].SelfAttention
            self._bias = first.compute_bias(1, 2 * reach, past_seen_tokens=2 * reach - 1)[
                0, :, 0
            ].flip(1)
        return self._bias[:, :reach]

    def step(self, tokens: Tensor, attention: Attention) -> Tensor:
        attention.ancestors.set_bias(self._bias_by_distance(attention.ancestors.reach))
        x = self._decoder.embed_tokens(tokens)
        for index, block in enumerate(self._decoder.block):
            first, second, feed_forward = block.layer
            own, cross, normed = first.SelfAttention, second.EncDecAttention, first.layer_norm(x)
            x = x + own.o(
                attention.over_prefix(index, own.q(normed), own.k(normed), own.v(normed), 1.0)
            )
            x = x + cross.o(attention.over_source(index, cross.q(second.layer_norm(x)), 1.0))
            x = feed_forward(x)
            if x.dtype == torch.float16:  # as in transformers: T5's activations overflow it
                x = x.clamp(-64504, 64504)
        return self._decoder.final_layer_norm(x) * self._scale
