"""GPT-2. It has no encoder, so it takes prompts but no source."""

from typing import Any

from torch import Tensor, nn

from fairseq_coopgan.models.attention import Attention, TransformerCache
from fairseq_coopgan.models.cache import NodeCache
from fairseq_coopgan.models.hf_base import HubNetwork
from fairseq_coopgan.models.network import Encoded


class Gpt2(HubNetwork):
    def __init__(self, model: Any, pad: int, eos: int) -> None:
        super().__init__(model, pad, eos)
        if model.config.activation_function == "gelu_new":  # the same function in one operation
            for block in model.transformer.h:
                block.mlp.act = nn.GELU("tanh")

    def encode(self, source: Tensor | None) -> None:
        return None

    def features(self, encoded: Encoded | None, previous: Tensor) -> Tensor:
        body = self.model.transformer
        embedded = body.wte(previous.masked_fill(previous == self.pad, self.eos))
        return body(inputs_embeds=embedded, use_cache=False).last_hidden_state

    def cache(self, encoded: Encoded | None) -> NodeCache:
        return Gpt2Cache(self.model.transformer, self.eos)


class Gpt2Cache(TransformerCache):
    def __init__(self, body: Any, eos: int) -> None:
        first = body.h[0].attn
        super().__init__(body.wte.weight, len(body.h), first.num_heads, first.head_dim, eos)
        self._body = body

    def step(self, tokens: Tensor, attention: Attention) -> Tensor:
        x = self._body.wte(tokens) + self._body.wpe(attention.positions)
        for index, block in enumerate(self._body.h):
            q, k, v = block.attn.c_attn(block.ln_1(x)).chunk(3, dim=1)
            x = x + block.attn.c_proj(attention.over_prefix(index, q, k, v, block.attn.scaling))
            x = x + block.mlp(block.ln_2(x))
        return self._body.ln_f(x)
