"""fairseq's `lstm` and `lstm_lm`."""

from typing import Any

import torch
from torch import Tensor

from fairseq_coopgan.decoding.stepper import Ints
from fairseq_coopgan.models.attention import SourceAttention
from fairseq_coopgan.models.cache import NodeCache
from fairseq_coopgan.models.network import Encoded, padded_on
from fairseq_coopgan.models.stock import StockNetwork


class StockLstm(StockNetwork):
    discriminator_lr = 1e-3

    def __init__(self, model: Any) -> None:
        decoder = model.decoder
        is_narrowed = hasattr(decoder, "additional_fc") and decoder.adaptive_softmax is None
        super().__init__(
            model, decoder.additional_fc.out_features if is_narrowed else decoder.hidden_size
        )

    def encode(self, source: Tensor | None) -> Encoded | None:
        if source is None or self.encoder is None:
            return None
        pad = self.encoder.padding_idx
        lengths = (source != pad).sum(1)
        source = padded_on("right", source, pad)[:, : int(lengths.max())]
        states, hidden, cell, is_pad = self.encoder(source, lengths, enforce_sorted=False)
        initial = torch.stack([hidden, cell]).permute(2, 0, 1, 3)  # [I, 2, layers, W]
        return Encoded(states.transpose(0, 1), ~is_pad.t(), initial)

    def features(self, encoded: Encoded | None, previous: Tensor) -> Tensor:
        if encoded is None or encoded.initial is None:
            return self.decoder.extract_features(previous)[0]
        hidden, cell = encoded.initial.permute(1, 2, 0, 3)
        encoder_out = (encoded.states.transpose(0, 1), hidden, cell, ~encoded.is_token.t())
        return self.decoder.extract_features(previous, encoder_out)[0]

    def cache(self, encoded: Encoded | None) -> NodeCache:
        return StockLstmCache(self.decoder, encoded)

    def drop_output_layer(self) -> None:
        if self.decoder.adaptive_softmax is not None and hasattr(self.decoder, "additional_fc"):
            del self.decoder.additional_fc  # unused beside an adaptive softmax
        super().drop_output_layer()


class StockLstmCache(NodeCache):
    """A node keeps h of each layer, c of each layer, and the output that feeds the next step."""

    def __init__(self, decoder: Any, encoded: Encoded | None) -> None:
        shape = (2 * decoder.num_layers + 1, decoder.hidden_size)
        super().__init__(decoder.embed_tokens.weight, shape, decoder.dictionary.eos())
        self._decoder, self._encoded = decoder, encoded

    def _first_states(self, nodes: Ints) -> Tensor:
        decoder, states = self._decoder, self.states.new_zeros(len(nodes), *self.states.shape[1:])
        if self._encoded is not None and self._encoded.initial is not None:
            hidden, cell = self._encoded.initial[self.tensor(self.inputs[nodes])].unbind(1)
            if decoder.encoder_hidden_proj is not None:
                hidden, cell = decoder.encoder_hidden_proj(hidden), decoder.encoder_cell_proj(cell)
            states[:, :-1] = torch.cat([hidden, cell], 1)
        return states

    def advance(self, nodes: Ints, tokens: Tensor, is_start: bool) -> Tensor:
        decoder, encoded, layers = self._decoder, self._encoded, self._decoder.num_layers
        states = self._first_states(nodes) if is_start else self.read(self.parents[nodes])
        x = decoder.embed_tokens(tokens)
        if encoded is not None:
            x = torch.cat([x, states[:, -1]], 1)
        for i, layer in enumerate(decoder.layers):
            hidden, cell = layer(x, (states[:, i], states[:, layers + i]))
            x = hidden + states[:, i] if decoder.residuals else hidden
            states[:, i], states[:, layers + i] = hidden, cell
        if encoded is not None and decoder.attention is not None:
            attend, source = (
                SourceAttention(self.inputs[nodes], encoded.is_token),
                encoded.states[:, None],
            )
            context = attend(decoder.attention.input_proj(hidden), source, source, 1.0)
            hidden = decoder.attention.output_proj(torch.cat([context, hidden], 1)).tanh()
        states[:, -1] = hidden
        self.write(nodes, states)
        if hasattr(decoder, "additional_fc") and decoder.adaptive_softmax is None:
            return decoder.additional_fc(hidden)
        return hidden
