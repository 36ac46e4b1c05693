"""`--disc-arch conv`: the whole-text discriminator of SeqGAN, RankGAN and LeakGAN."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fairseq_coopgan.decoding.stepper import Ints, Prompts, on_device
from fairseq_coopgan.models.discriminator import Discriminator
from fairseq_coopgan.models.network import Encoded

EMBEDDING, DROPOUT = 64, 0.25
PAPERS_DIM = 100
# width: filters at the papers' size
FILTERS = {1: 100, **dict.fromkeys(range(2, 6), 200), **dict.fromkeys(range(6, 11), 100)}
FILTERS |= {15: 160, 20: 160}
WINDOW = max(FILTERS)
TOKENS_AT_ONCE, TABLE_ENTRIES = 4096, 1 << 27


class ConvFeatures(nn.Module):
    """The strongest response of each filter, through a highway layer.

    A filter sees only windows that lie wholly inside the text, and gives 0 if there is none. So
    padding changes nothing, and the features of all prefixes are a running maximum.
    """

    discriminator_lr = 5e-4

    def __init__(self, symbols: int, dim: int) -> None:
        super().__init__()
        self.embed = nn.Embedding(symbols, EMBEDDING)
        nn.init.normal_(self.embed.weight, std=0.1)
        counts = {size: math.ceil(count * dim / PAPERS_DIM) for size, count in FILTERS.items()}
        layers = (nn.Linear(size * EMBEDDING, n) for size, n in counts.items())
        self.filters: Any = nn.ModuleList(layers)
        self.width = sum(counts.values())
        self.highway = nn.Linear(self.width, 2 * self.width)
        self._tables: list[Tensor] = []

    @contextmanager
    def tabulated(self, tokens: int) -> Iterator[None]:
        """While about that many tokens are read, with fixed weights and no gradients.

        What each symbol adds to each filter at each offset is worked out once, so a response is a
        sum of rows. On a CPU that is several times faster than the product.
        """
        vectors = self.embed.weight
        entries = len(vectors) * sum(layer.weight.numel() for layer in self.filters) // EMBEDDING
        is_suited = vectors.is_cpu and vectors.element_size() >= 4 and entries <= TABLE_ENTRIES
        if is_suited and tokens > 4 * len(vectors):
            for layer in self.filters:
                kernel = layer.weight.unflatten(1, (-1, EMBEDDING)).transpose(0, 1).flatten(0, 1)
                self._tables.append(F.linear(vectors, kernel).view(-1, len(layer.weight)))
        try:
            yield
        finally:
            self._tables = []

    def encode(self, source: Tensor | None) -> None:
        return None

    def of_texts(self, tokens: Tensor, is_token: Tensor) -> Tensor:
        """[B, F] for `tokens` [B, T], padded on the right."""
        peaks = [response.amax(1) for response in self._responses(tokens, is_token)]
        return self.from_peaks(torch.cat(peaks, 1).relu())

    def of_prefixes(self, tokens: Tensor, is_token: Tensor) -> Tensor:
        """[B, T, F] after each token, without gradients."""
        with torch.no_grad():
            found = self._responses(tokens, is_token)
            peaks = torch.cat([F.pad(r, (0, 0, tokens.shape[1] - r.shape[1], 0)) for r in found], 2)
            peaks.relu_()
            for position in range(1, tokens.shape[1]):  # several times faster than cummax
                peaks[:, position].clamp_min_(peaks[:, position - 1])
            return self.from_peaks(peaks)

    def last_responses(self, windows: Tensor, lengths: Tensor) -> Tensor:
        """[B, F] to `windows` [B, WINDOW], the last tokens of prefixes of `lengths` [B]."""
        embedded = self.embed(windows)
        parts = [
            layer(embedded[:, -size:].flatten(1)) * (lengths[:, None] >= size)
            for size, layer in zip(FILTERS, self.filters, strict=True)
        ]
        return torch.cat(parts, 1).relu()

    def from_peaks(self, peaks: Tensor) -> Tensor:
        gate, new = self.highway(peaks).chunk(2, -1)
        return torch.lerp(peaks.to(new.dtype), new.relu(), gate.sigmoid())

    def _responses(self, tokens: Tensor, is_token: Tensor) -> Iterator[Tensor]:
        """For each width, [B, windows, filters], aligned with the end of `tokens`."""
        length, is_padded = tokens.shape[1], not is_token.all()
        tokens = F.pad(tokens, (0, max(0, WINDOW - length)))
        flat = self.embed(tokens).flatten(1)
        for index, (size, layer) in enumerate(zip(FILTERS, self.filters, strict=True)):
            if self._tables:
                rows = tokens[:, : max(length, size)].unfold(1, size, 1) * size + torch.arange(size)
                sums = F.embedding_bag(rows.flatten(0, 1), self._tables[index], mode="sum")
                response = sums.add_(layer.bias).unflatten(0, rows.shape[:2])
            else:
                span = flat[:, : max(length, size) * EMBEDDING]
                response = layer(span.unfold(1, size * EMBEDDING, EMBEDDING).contiguous())
            if size > length:  # it still runs: `pytorch_ddp` wants a gradient for every parameter
                yield 0 * response
            else:
                yield response * is_token[:, size - 1 :, None] if is_padded else response


class ConvDiscriminator(Discriminator):
    body: ConvFeatures

    def reading(self, tokens: int) -> AbstractContextManager[None]:
        return self.body.tabulated(tokens)

    def features(self, encoded: Encoded | None, tokens: Tensor, is_token: Tensor) -> Tensor:
        tokens, is_token = F.pad(tokens, (1, 0), value=self.eos), F.pad(is_token, (1, 0), value=1)
        return self.body.of_texts(tokens, is_token)[:, None]

    def log_odds(self, features: Tensor, is_judged: Tensor) -> Tensor:
        return self.terms(F.dropout(features, DROPOUT, self.training))

    def verdicts(
        self, encoded: Encoded | None, inputs: Ints, tokens: Ints, prompts: Prompts = None
    ) -> Tensor:
        """A prompt is judged with the rest."""
        if prompts:
            rows = [np.append(prompts[i], row) for i, row in zip(inputs, tokens, strict=True)]
            width = max(map(len, rows))
            tokens = np.stack([np.append(row, [self.pad] * (width - len(row))) for row in rows])
        return self.terms(self.summaries(encoded, inputs, tokens.astype(np.int64)))

    def summaries(self, encoded: Encoded | None, inputs: Ints, tokens: Ints) -> Tensor:
        """Texts of about the same length go together, so that little padding is filtered."""
        lengths = (tokens != self.pad).sum(axis=1)
        order, parts = lengths.argsort(kind="stable"), []
        budget = TOKENS_AT_ONCE if self.updates.is_cpu else 32 * TOKENS_AT_ONCE
        for rows in np.array_split(order, min(len(order), math.ceil(tokens.size / budget))):
            part = on_device(tokens[rows, : lengths[rows[-1]]], self.updates)
            parts.append(self.features(None, part, part != self.pad)[:, 0])
        return torch.cat(parts)[on_device(order.argsort(), self.updates)]
