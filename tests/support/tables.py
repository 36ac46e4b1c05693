"""Networks small enough to enumerate: every prefix has its own seeded scores."""

import functools
import itertools

import numpy as np
import torch

from fairseq_coopgan.decoding.rules import Rules
from fairseq_coopgan.decoding.stepper import Step

PAD, EOS, WORDS = 0, 1, (2, 3, 4)
SYMBOLS = 2 + len(WORDS)


def rules(max_length=3, inputs=1, **changes):
    return Rules(EOS, PAD, SYMBOLS, (PAD,), np.full(inputs, max_length), **changes)


def table(seed, shape=(), scale=1.5):
    @functools.cache
    def scores(source, prefix):
        return np.random.default_rng([seed, source, *prefix]).normal(0, scale, shape)

    return lambda source, prefix: torch.tensor(scores(source, prefix), dtype=torch.double)


def generator_table(seed=1):
    return table(seed, SYMBOLS)


class TableStepper:
    """Fails if a node, or any of its ancestors, is used after its release."""

    def __init__(self, scores):
        self.scores, self.live, self.handles = scores, {}, itertools.count()
        self.calls = self.evaluated = self.most_live = 0

    def start(self, inputs):
        return self._step([(int(i), (), ()) for i in inputs])

    def extend(self, nodes, tokens):
        children = []
        for node, token in zip(nodes.tolist(), tokens.tolist(), strict=True):
            source, prefix, ancestors = self.live[node]
            assert all(a in self.live for a in ancestors) and EOS not in prefix
            children.append((source, (*prefix, token), (*ancestors, node)))
        return self._step(children)

    def release(self, nodes):
        for node in nodes.tolist():
            del self.live[node]

    def _step(self, entries):
        nodes = np.fromiter(self.handles, np.int64, len(entries))
        self.live.update(zip(nodes.tolist(), entries, strict=True))
        self.calls += 1
        self.evaluated += len(entries)
        self.most_live = max(self.most_live, len(self.live))
        return Step(nodes, torch.stack([self.scores(*entry[:2]) for entry in entries]))


def next_probs(logits, rules, source, prefix):
    """The rules, written out again."""
    if len(prefix) >= rules.max_lengths[source]:
        return {rules.eos: 1.0}
    scores = (logits(source, prefix) / rules.temperature).tolist()[: rules.vocabulary_size]
    banned = {*rules.banned, *[rules.eos] * (len(prefix) < rules.min_length)}
    allowed = {token: score for token, score in enumerate(scores) if token not in banned}
    total = np.logaddexp.reduce(list(allowed.values()))
    return {token: float(np.exp(score - total)) for token, score in allowed.items()}


def enumerate_distribution(step, eos=EOS, prefix=()):
    """Every sequence with its probability, given `step`: prefix -> {token: probability}."""
    if prefix[-1:] == (eos,):
        return {prefix: 1.0}
    return {
        sequence: share * rest
        for token, share in step(prefix).items()
        for sequence, rest in enumerate_distribution(step, eos, (*prefix, token)).items()
    }


def sequences(tokens, pad=PAD):
    return [tuple(token for token in row if token != pad) for row in tokens.tolist()]
