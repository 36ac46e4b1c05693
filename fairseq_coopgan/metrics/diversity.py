"""How much a set of samples repeats itself or the training text."""

from collections.abc import Container, Hashable, Sequence


def distinct_share(samples: Sequence[Hashable]) -> float:
    return len(set(samples)) / len(samples)


def copied_share(samples: Sequence[Hashable], training: Container[Hashable]) -> float:
    return sum(sample in training for sample in samples) / len(samples)
