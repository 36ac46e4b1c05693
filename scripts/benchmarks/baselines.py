"""Plain code over torch and transformers."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from benchmarks.timing import median_time, timed
from fairseq_coopgan.models.conv import ConvFeatures

ROUNDS = 50


class PlainLstm(nn.Module):
    def __init__(self, symbols: int, width: int, outputs: int) -> None:
        super().__init__()
        self.embed, self.output = nn.Embedding(symbols, width), nn.Linear(width, outputs)
        self.lstm = nn.LSTM(width, width, batch_first=True)

    def forward(self, tokens: torch.Tensor, state: Any = None) -> tuple[torch.Tensor, Any]:
        features, state = self.lstm(self.embed(tokens), state)
        return self.output(features), state


def mle_update(symbols: int, width: int, rows: int, length: int) -> float:
    model, tokens = PlainLstm(symbols, width, symbols), torch.randint(symbols, (rows, length + 1))
    optimizer = torch.optim.Adam(model.parameters())

    def update() -> None:
        optimizer.zero_grad()
        logits, _ = model(tokens[:, :-1])
        nn.functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten()).backward()
        optimizer.step()

    return median_time(update, repeats=41)


def seqgan_update(symbols: int, width: int, rows: int, length: int, dim: int) -> float:
    """Each of 16 roll-outs reads its prefix again, and samples with `torch.multinomial`."""
    generator, filters = PlainLstm(symbols, width, symbols), ConvFeatures(symbols, dim).filters
    embed, features = nn.Embedding(symbols, 64), sum(layer.out_features for layer in filters)
    convolutions = [nn.Conv1d(64, f.out_features, f.in_features // 64) for f in filters]
    highway, head = nn.Linear(features, 2 * features), nn.Linear(features, 1)
    modules = nn.ModuleList([generator, embed, *convolutions, highway, head])
    optimizer = torch.optim.Adam(modules.parameters())

    def log_odds(tokens: torch.Tensor) -> torch.Tensor:
        x = embed(tokens[:, 1:]).transpose(1, 2)
        peaks = torch.cat([convolution(x).relu().amax(2) for convolution in convolutions], 1)
        gate, new = highway(peaks).chunk(2, 1)
        return head(torch.lerp(peaks, new.relu(), gate.sigmoid()))[:, 0]

    @torch.no_grad()
    def complete(tokens: torch.Tensor) -> torch.Tensor:
        unread, state = tokens, None
        while tokens.shape[1] <= length:
            hidden, state = generator.lstm(generator.embed(unread), state)
            unread = torch.multinomial(generator.output(hidden[:, -1]).softmax(1), 1)
            tokens = torch.cat([tokens, unread], 1)
        return tokens

    def update() -> None:
        tokens = complete(torch.zeros(rows, 1, dtype=torch.long))
        with torch.no_grad():
            rewards = [
                sum(log_odds(complete(tokens[:, : t + 1])).sigmoid() for _ in range(16)) / 16
                for t in range(1, length)
            ] + [log_odds(tokens).sigmoid()]
        log_p = generator(tokens[:, :-1])[0].log_softmax(2).gather(2, tokens[:, 1:, None])[..., 0]
        verdicts = torch.cat([log_odds(torch.randint_like(tokens, symbols)), -log_odds(tokens)])
        loss = -(torch.stack(rewards, 1) * log_p).sum() - nn.functional.logsigmoid(verdicts).sum()
        loss.backward()
        optimizer.step()

    return timed(update)


@torch.no_grad()
def _lock_step(steps: list[Callable[[Any], Any]], length: int) -> float:
    """One cached step of each network is timed at every position, and counted ROUNDS times."""

    def run() -> None:
        states = [None] * len(steps)
        for _ in range(length):
            states = [step(state) for step, state in zip(steps, states, strict=True)]

    return ROUNDS * median_time(run)


def lstm_lock_step(like: torch.Tensor, rows: int, length: int) -> float:
    """`like` is the generator's embedding matrix."""
    (symbols, width), tokens = like.shape, torch.ones(rows, 1, dtype=torch.long, device=like.device)
    networks = [PlainLstm(symbols, width, outputs).to(like) for outputs in (symbols, 1)]
    return _lock_step([lambda state, n=n: n(tokens, state)[1] for n in networks], length)


def gpt2_lock_step(model: Any, rows: int, length: int) -> float:
    """Fresh copies of `model`'s shape, through transformers' own forward. D has no output layer."""
    generator, body = (
        type(m)(model.config).to(model.lm_head.weight).eval() for m in (model, model.transformer)
    )
    tokens = torch.ones(rows, 1, dtype=torch.long, device=model.device)
    return _lock_step(
        [lambda cache, n=n: n(tokens, cache, use_cache=True)[1] for n in (generator, body)], length
    )
