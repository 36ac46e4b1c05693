"""The storage of a batch of tree searches.

What the networks said about a text lives in a *prefix*, which all rows with the same input
share. What one row's search has learnt lives in its own *nodes*, each pointing at a prefix. So
rows share model calls, and still cannot affect each other. Both are pooled: what a row discards
is reused. P prefixes and M nodes are allocated.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from fairseq_coopgan.decoding.stepper import Floats, Ints

NONE = -1


def _record(integers: str, floats: str) -> np.dtype:
    fields = [(name, "f8") for name in floats.split()] + [(name, "i4") for name in integers.split()]
    return np.dtype(fields, align=True)


# `rank` is its place among its parent's candidates. `holders` counts the nodes that point at it.
# `generator` and `discriminator` are stepper handles, NONE until that network has run.
PREFIX = _record(
    "parent rank token depth input holders is_listed candidates generator discriminator", "value"
)
CANDIDATE = _record("token prefix", "prior")
# Children form a list in the order of their ranks. `value` is the maximum or the mean below.
NODE = _record("prefix parent first last sibling children visits", "value prior")
# `origin` is the node of the empty prefix, and `root` that of the tokens chosen so far.
ROW = _record("origin root rounds", "log_g")


class Tree(NamedTuple):
    prefixes: NDArray  # [P] PREFIX
    candidates: NDArray  # [P, K] CANDIDATE, likeliest first
    nodes: NDArray  # [M] NODE
    rows: NDArray  # [B] ROW; `root` is NONE once the row has ended
    tokens: Ints  # [B, T] chosen so far
    priors: Floats  # [B, T] their probabilities
    # Stacks. Entry 0 holds the height.
    free_prefixes: Ints
    free_nodes: Ints
    dropped_prefixes: Ints  # lost their last holder (`is_listed`), but another row may yet come
    to_expand: Ints  # prefixes waiting for the generator
    to_judge: Ints  # prefixes waiting for the discriminator


def empty_tree(rows: int, width: int, candidates: int, pad: int) -> Tree:
    return Tree(
        np.zeros(0, PREFIX),
        np.zeros((0, candidates), CANDIDATE),
        np.zeros(0, NODE),
        np.zeros(rows, ROW),
        np.full((rows, width), pad),
        np.ones((rows, width)),
        *np.zeros((5, 1), np.int64),
    )


def with_room(tree: Tree, prefixes: int, nodes: int) -> Tree:
    """The tree, grown if need be so that this many of each are free."""
    if tree.free_prefixes[0] < prefixes:
        old = len(tree.prefixes)
        new = max(2 * old, old + prefixes)
        tree = tree._replace(
            prefixes=_grown(tree.prefixes, new),
            candidates=_grown(tree.candidates, new),
            free_prefixes=_with_free(tree.free_prefixes, old, new),
            dropped_prefixes=_grown(tree.dropped_prefixes, new + 1),
            to_expand=_grown(tree.to_expand, new + 1),
            to_judge=_grown(tree.to_judge, new + 1),
        )
    if tree.free_nodes[0] < nodes:
        old = len(tree.nodes)
        new = max(2 * old, old + nodes)
        tree = tree._replace(
            nodes=_grown(tree.nodes, new), free_nodes=_with_free(tree.free_nodes, old, new)
        )
    return tree


def _grown(array: NDArray, size: int) -> NDArray:
    grown = np.zeros((size, *array.shape[1:]), array.dtype)
    grown[: len(array)] = array
    return grown


def _with_free(stack: Ints, old: int, new: int) -> Ints:
    stack = _grown(stack, new + 1)
    stack[stack[0] + 1 : stack[0] + 1 + new - old] = np.arange(new - 1, old - 1, -1)
    stack[0] += new - old
    return stack


def pop_all(stack: Ints) -> Ints:
    items = stack[1 : stack[0] + 1].copy()
    stack[0] = 0
    return items


@njit(cache=True, inline="always")
def push(stack: Ints, item: int) -> None:
    stack[0] += 1
    stack[stack[0]] = item


@njit(cache=True, inline="always")
def pop(stack: Ints) -> int:
    stack[0] -= 1
    return stack[stack[0] + 1]
