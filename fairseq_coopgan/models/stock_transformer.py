"""fairseq's `transformer` and `transformer_lm`."""

from typing import Any

import torch
from torch import Tensor

from fairseq_coopgan.errors import require
from fairseq_coopgan.models.attention import Attention, TransformerCache
from fairseq_coopgan.models.cache import NodeCache
from fairseq_coopgan.models.network import Encoded
from fairseq_coopgan.models.stock import StockNetwork


class StockTransformer(StockNetwork):
    discriminator_lr = 3e-4

    def __init__(self, model: Any) -> None:
        decoder = model.decoder
        super().__init__(
            model, decoder.output_embed_dim if decoder.project_out_dim else decoder.embed_dim
        )

    def encode(self, source: Tensor | None) -> Encoded | None:
        if source is None or self.encoder is None:
            return None
        out = self.encoder(source)
        return Encoded(out["encoder_out"][0].transpose(0, 1), ~out["encoder_padding_mask"][0])

    def features(self, encoded: Encoded | None, previous: Tensor) -> Tensor:
        encoder_out = encoded and {
            "encoder_out": [encoded.states.transpose(0, 1)],
            "encoder_padding_mask": [~encoded.is_token],
        }
        # No layer has this number, so none is asked for its attention weights.
        return self.decoder.extract_features(previous, encoder_out, alignment_layer=-1)[0]

    def cache(self, encoded: Encoded | None) -> NodeCache:
        return StockTransformerCache(self.decoder, encoded)


def _optional(module: Any, x: Tensor) -> Tensor:
    return x if module is None else module(x)


class StockTransformerCache(TransformerCache):
    """fairseq's incremental decoder gives all rows one position, so this calls its parts."""

    def __init__(self, decoder: Any, encoded: Encoded | None) -> None:
        require(
            not decoder.cross_self_attention and all(hasattr(x, "fc1") for x in decoder.layers),
            "--cross-self-attention and --base-layers work only with --search beam",
        )
        layers, first = decoder.layers, decoder.layers[0].self_attn
        eos = decoder.dictionary.eos()
        super().__init__(first.k_proj.weight, len(layers), first.num_heads, first.head_dim, eos)
        self._decoder, self._positions = decoder, self.states.new_empty(0)
        if encoded is not None:
            parts = [(x.encoder_attn.k_proj, x.encoder_attn.v_proj) for x in layers]
            self.set_sources(
                encoded.is_token, [[p(encoded.states) for p in pair] for pair in parts]
            )

    def _embed(self, tokens: Tensor, attention: Attention) -> Tensor:
        decoder = self._decoder
        x = decoder.embed_scale * decoder.embed_tokens(tokens[:, None])[:, 0]
        x = _optional(decoder.project_in_dim, _optional(decoder.quant_noise, x))
        if decoder.embed_positions is not None:
            if attention.ancestors.reach > len(self._positions):
                length = max(
                    attention.ancestors.reach,
                    min(2 * attention.ancestors.reach, decoder.max_positions()),
                )
                row = torch.full_like(tokens[:1], self._start_token).expand(1, length)
                self._positions = decoder.embed_positions(row)[0]
            x = x + self._positions[attention.positions]
        return _optional(decoder.layernorm_embedding, x)

    def step(self, tokens: Tensor, attention: Attention) -> Tensor:
        x = self._embed(tokens, attention)
        for index, layer in enumerate(self._decoder.layers):
            blocks = [(layer.self_attn_layer_norm, _attend_to_prefix)]
            if self.sources:
                blocks.append((layer.encoder_attn_layer_norm, _attend_to_source))
            for norm, block in blocks:
                is_before = layer.normalize_before
                x = x + block(layer, index, norm(x) if is_before else x, attention)
                x = x if is_before else norm(x)
            x = _feed_forward(layer, x)
        return _optional(self._decoder.project_out_dim, _optional(self._decoder.layer_norm, x))


def _attend_to_prefix(layer: Any, index: int, x: Tensor, attention: Attention) -> Tensor:
    own = layer.self_attn
    x = attention.over_prefix(index, own.q_proj(x), own.k_proj(x), own.v_proj(x), own.scaling)
    x = own.out_proj(x)
    if layer.c_attn is not None:
        x = x * layer.c_attn.repeat_interleave(own.head_dim)
    return _optional(layer.attn_ln, x)


def _attend_to_source(layer: Any, index: int, x: Tensor, attention: Attention) -> Tensor:
    cross = layer.encoder_attn
    return cross.out_proj(attention.over_source(index, cross.q_proj(x), cross.scaling))


def _feed_forward(layer: Any, x: Tensor) -> Tensor:
    inner = layer.fc1(layer.final_layer_norm(x) if layer.normalize_before else x)
    out = layer.fc2(_optional(layer.ffn_layernorm, layer.activation_fn(inner)))
    x = out + (x if layer.w_resid is None else layer.w_resid * x)
    return x if layer.normalize_before else layer.final_layer_norm(x)
