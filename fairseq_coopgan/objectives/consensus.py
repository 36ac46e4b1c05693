"""Minimum Bayes risk: how well each candidate agrees with the others of its input."""

import numpy as np

from fairseq_coopgan.objectives.phrases import MIXER, Floats, Ints, keys_of

RECALL_WEIGHT = 4  # beta squared, as in chrF


def agreement(tokens: Ints, count: int, eos: int, pad: int) -> Floats:
    """[B, count] an F-score of the 1- to 4-grams of `tokens` [B count, T], up to a constant.

    The others stand in for the reference. An n-gram matches as often as both texts hold it.
    """
    rows, text = np.nonzero(tokens != pad)[0], tokens[tokens != pad]
    keys, is_phrase = keys_of(text, eos)
    keys = np.concatenate([text[text != eos], keys[is_phrase]])
    rows = np.concatenate([rows[text != eos], rows[np.nonzero(is_phrase)[1]]])
    grams = np.unique(keys * MIXER + rows // count, return_inverse=True)[1]
    entries = np.sort(grams * len(tokens) + rows)
    earlier = np.arange(len(entries)) - entries.searchsorted(entries)  # in the same row
    grams, rows = np.divmod(entries, len(tokens))
    _, places, holders = np.unique(
        grams * tokens.shape[1] + earlier, return_inverse=True, return_counts=True
    )
    matches = np.bincount(rows, holders[places] - 1, len(tokens)).reshape(-1, count)
    lengths = (tokens != pad).sum(axis=1).reshape(-1, count) - 1
    return matches / np.maximum(1, lengths + RECALL_WEIGHT * lengths.mean(axis=1, keepdims=True))
