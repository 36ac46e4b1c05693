"""Randomness that depends on a row's identity alone, not on its batch, rank or shard."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fairseq_coopgan.decoding.stepper import Floats

Keys = NDArray[np.uint64]


def keys_for(*parts: ArrayLike) -> Keys:
    """Hash integers, such as a seed and row ids, into keys. The parts broadcast."""
    keys = np.zeros(1, np.uint64)
    for part in parts:  # a SplitMix64 step for each
        keys = keys + (np.atleast_1d(part).astype(np.uint64) + 1) * np.uint64(0x9E3779B97F4A7C15)
        keys = (keys ^ (keys >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
        keys = (keys ^ (keys >> 27)) * np.uint64(0x94D049BB133111EB)
        keys ^= keys >> 31
    return keys


def uniforms(keys: Keys, width: int) -> Floats:
    """[B, width] numbers in [0, 1)."""
    return (keys_for(keys[:, None], np.arange(width)) >> 11) * 2.0**-53
