"""The network of `--arch coopgan_lstm`, on `nn.LSTM`."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from fairseq_coopgan.decoding.stepper import Ints
from fairseq_coopgan.errors import require
from fairseq_coopgan.models.attention import SourceAttention
from fairseq_coopgan.models.cache import NodeCache
from fairseq_coopgan.models.network import Encoded, Network, padded_on


class LstmShape(NamedTuple):
    embedding: int
    hidden: int
    layers: int = 1
    dropout: float = 0.0


class Symbols(NamedTuple):
    size: int
    pad: int
    eos: int


def _embedding(symbols: Symbols, width: int) -> nn.Embedding:
    embedding = nn.Embedding(symbols.size, width)
    nn.init.normal_(embedding.weight, std=0.1)
    return embedding


class LstmEncoder(nn.Module):
    def __init__(self, symbols: Symbols, shape: LstmShape) -> None:
        super().__init__()
        self.pad = symbols.pad
        self.embed = _embedding(symbols, shape.embedding)
        self.dropout = nn.Dropout(shape.dropout)
        self.lstm = nn.LSTM(shape.embedding, shape.hidden, batch_first=True, bidirectional=True)

    def forward(self, source: Tensor) -> Encoded:
        source = padded_on("right", source, self.pad)
        is_token = source != self.pad
        embedded = self.dropout(self.embed(source))
        packed = pack_padded_sequence(embedded, is_token.sum(1).cpu(), True, enforce_sorted=False)
        states, (last, _) = self.lstm(packed)
        both, _ = pad_packed_sequence(states, batch_first=True, total_length=source.shape[1])
        return Encoded(both.unflatten(2, (2, -1)).sum(2), is_token, last.mean(0))


class LstmNetwork(Network):
    """With a source, the top state attends to it. The recurrence does not, so it stays fused."""

    discriminator_lr = 2e-3

    def __init__(self, source: Symbols | None, target: Symbols, shape: LstmShape) -> None:
        super().__init__()
        require(min(shape[:3]) > 0, "an LSTM's sizes must be positive")
        self.width, self.eos = shape.hidden, target.eos
        self.embed = _embedding(target, shape.embedding)
        self.dropout = nn.Dropout(shape.dropout)
        between = shape.dropout if shape.layers > 1 else 0.0
        self.lstm = nn.LSTM(shape.embedding, shape.hidden, shape.layers, True, True, between)
        self.output: nn.Module = nn.Linear(shape.hidden, target.size)
        self.encoder = LstmEncoder(source, shape) if source else None
        if source:
            self.query = nn.Linear(shape.hidden, shape.hidden)
            self.combine = nn.Linear(2 * shape.hidden, shape.hidden)

    def encode(self, source: Tensor | None) -> Encoded | None:
        return self.encoder(source) if self.encoder else None

    def features(self, encoded: Encoded | None, previous: Tensor) -> Tensor:
        embedded = self.dropout(self.embed(previous))
        if encoded is None:
            return self.dropout(self.lstm(embedded)[0])
        assert encoded.initial is not None
        first = encoded.initial.repeat(self.lstm.num_layers, 1, 1)
        hidden, _ = self.lstm(embedded, (first, torch.zeros_like(first)))
        context = F.scaled_dot_product_attention(
            self.query(hidden), encoded.states, encoded.states, encoded.is_token[:, None], scale=1.0
        )
        return self.dropout(self.with_context(hidden, context))

    def with_context(self, hidden: Tensor, context: Tensor) -> Tensor:
        return self.combine(torch.cat([hidden, context], -1)).tanh()

    def logits(self, features: Tensor) -> Tensor:
        return self.output(features)

    def cache(self, encoded: Encoded | None) -> NodeCache:
        return LstmCache(self, encoded)

    def drop_output_layer(self) -> None:
        self.output = nn.Identity()


def lstm_step(lstm: nn.LSTM, x: Tensor, states: Tensor) -> Tensor:
    """The top layer's output. `states` [B, layers, 2, H] holds h and c, and is changed in place."""
    for state, weights in zip(states.unbind(1), lstm.all_weights, strict=True):
        x, cell = torch.lstm_cell(x, state.unbind(1), *weights)
        state[:, 0], state[:, 1] = x, cell
    return x


class LstmCache(NodeCache):
    """A node keeps h and c of each layer."""

    def __init__(self, network: LstmNetwork, encoded: Encoded | None) -> None:
        shape = (network.lstm.num_layers, 2, network.width)
        super().__init__(network.embed.weight, shape, network.eos)
        self._network, self._encoded = network, encoded

    def advance(self, nodes: Ints, tokens: Tensor, is_start: bool) -> Tensor:
        network, encoded = self._network, self._encoded
        if not is_start:
            states = self.read(self.parents[nodes])
        else:
            states = self.states.new_zeros(len(nodes), *self.states.shape[1:])
            if encoded is not None and encoded.initial is not None:
                states[:, :, 0] = encoded.initial[self.tensor(self.inputs[nodes]), None]
        hidden = lstm_step(network.lstm, F.embedding(tokens, network.embed.weight), states)
        self.write(nodes, states)
        if encoded is None:
            return hidden
        attend, source = (
            SourceAttention(self.inputs[nodes], encoded.is_token),
            encoded.states[:, None],
        )
        return network.with_context(hidden, attend(network.query(hidden), source, source, 1.0))
