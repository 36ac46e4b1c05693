"""BART."""

from typing import Any

from torch import Tensor

from fairseq_coopgan.models.attention import Attention, TransformerCache
from fairseq_coopgan.models.cache import NodeCache
from fairseq_coopgan.models.hf_base import HubEncoderDecoder
from fairseq_coopgan.models.network import Encoded


class Bart(HubEncoderDecoder):
    def logits(self, features: Tensor) -> Tensor:
        return super().logits(features) + self.model.final_logits_bias[0]

    def cache(self, encoded: Encoded | None) -> NodeCache:
        return BartCache(self.model, self.or_empty(encoded))


class BartCache(TransformerCache):
    def __init__(self, model: Any, encoded: Encoded) -> None:
        self._decoder = model.get_decoder()
        layers, first = self._decoder.layers, self._decoder.layers[0].self_attn
        start = model.config.decoder_start_token_id
        super().__init__(first.k_proj.weight, len(layers), first.num_heads, first.head_dim, start)
        states, crosses = encoded.states, [layer.encoder_attn for layer in layers]
        self.set_sources(encoded.is_token, [(c.k_proj(states), c.v_proj(states)) for c in crosses])

    def step(self, tokens: Tensor, attention: Attention) -> Tensor:
        decoder, table = self._decoder, self._decoder.embed_positions
        x = decoder.embed_tokens(tokens) + table.weight[attention.positions + table.offset]
        x = decoder.layernorm_embedding(x)
        for index, layer in enumerate(decoder.layers):
            own, cross = layer.self_attn, layer.encoder_attn
            mixed = attention.over_prefix(
                index, own.q_proj(x), own.k_proj(x), own.v_proj(x), own.scaling
            )
            x = layer.self_attn_layer_norm(x + own.out_proj(mixed))
            mixed = attention.over_source(index, cross.q_proj(x), cross.scaling)
            x = layer.encoder_attn_layer_norm(x + cross.out_proj(mixed))
            x = layer.final_layer_norm(x + layer.fc2(layer.activation_fn(layer.fc1(x))))
        return x
