"""What a phrase costs, by counting: is new real text likely to hold it, and is it worn already?

A text is flat: the tokens of all its rows, each of which ends in EOS.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
LONGEST = 4  # phrases have from 2 to this many tokens
WEAR, LONE_WEAR = 0.97, 1.45  # beside a credit of at most 1
# A phrase's key is a hash of all but its last token, and in the low bits that token.
TOKEN_MASK, NO_CONTEXT, MIXER = (1 << 22) - 1, 0, 0x2545F4914F6CDD1D


class Table(NamedTuple):
    keys: Ints  # sorted
    costs: Floats

    def after(self, contexts: Ints) -> tuple[Ints, Ints, Floats]:
        """For each phrase that goes on from one of `contexts` [O, N]: its place, token and cost.

        A token's costs add up to their mean over the O lengths.
        """
        flat, (lengths, count) = contexts.flatten(), contexts.shape
        starts = self.keys.searchsorted(flat)
        sizes = self.keys.searchsorted(flat | TOKEN_MASK, "right") - starts
        entries = np.arange(sizes.sum()) + np.repeat(starts - (sizes.cumsum() - sizes), sizes)
        places = np.repeat(np.arange(len(flat)) % count, sizes)
        return places, self.keys[entries] & TOKEN_MASK, self.costs[entries] / lengths


def contexts_of(text: Ints, eos: int) -> Ints:
    """[O, N] what leads up to each token, for each length. No phrase reaches into another row."""
    padded = np.concatenate([np.full(LONGEST, eos), text])
    hashes, is_whole, contexts = np.zeros_like(text), np.ones(len(text), bool), []
    for back in range(1, LONGEST):
        earlier = padded[LONGEST - back : -back]
        hashes = (hashes ^ (hashes >> 29) ^ (earlier + 1)) * MIXER
        is_whole &= earlier != eos
        contexts.append(np.where(is_whole, hashes & ~TOKEN_MASK, NO_CONTEXT))
    return np.stack(contexts)


def keys_of(text: Ints, eos: int) -> tuple[Ints, NDArray[np.bool_]]:
    """[O, N] the phrases that end at each token, and where there is one."""
    contexts = contexts_of(text, eos)
    return contexts | text, (contexts != NO_CONTEXT) & (text != eos)


def repeats(tokens: Ints, eos: int, pad: int) -> Ints:
    """[B] how many of the longest phrases of each row of `tokens` [B, T] it has held before."""
    keys, is_phrase = (column[-1] for column in keys_of(tokens[tokens != pad], eos))
    rows = np.nonzero(tokens != pad)[0][is_phrase]
    firsts = np.unique(keys[is_phrase] * MIXER + rows, return_index=True)[1]
    return np.bincount(np.delete(rows, firsts), minlength=len(tokens))


def credit(real: Ints, eos: int, horizon: int) -> Table:
    """Minus the chance that `horizon` new real tokens hold the phrase.

    One sighting is left out, so that nothing is earned by copying what occurs once.
    """
    keys, counts = _counted(real, eos)
    keys, counts = keys[counts > 1], counts[counts > 1]
    return Table(keys, np.expm1(-(counts - 1) * horizon / len(real)))


def wear(recent: Ints, eos: int) -> Table:
    """A phrase that `recent` samples hold once costs more: it makes that one a repeat too."""
    keys, counts = _counted(recent, eos)
    return Table(keys, np.where(counts == 1, LONE_WEAR, WEAR))


def _counted(text: Ints, eos: int) -> tuple[Ints, Ints]:
    keys, is_phrase = keys_of(text, eos)
    return np.unique(keys[is_phrase], return_counts=True)
