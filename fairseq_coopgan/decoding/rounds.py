"""The inner loop of MCTS, compiled: select, create, back up, choose.

Each row goes at its own pace until it needs a network, and queues that need for mcts.py.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from fairseq_coopgan.decoding.stepper import Floats, Ints
from fairseq_coopgan.decoding.tree import NONE, Tree, pop, push

QUEUED = -2  # in place of a stepper handle
NO_ROOM = -1
JOURNAL_ROOM = 2048
FREE = -1  # in `forced`: the row chooses its own tokens


class MctsSettings(NamedTuple):
    rounds: int = 50
    c_puct: float = 3.0
    top_k: int = 50
    top_p: float = 1.0
    mean_backup: bool = False  # else a node keeps the maximum
    sample: bool = False  # draw the token in proportion to visits; else take the most visited
    early_stop: bool = True  # without `sample`, stop once the leader cannot be overtaken


@njit(cache=True)
def plant(tree: Tree, row_prefixes: Ints) -> None:
    """Root each row at its input's prefix, which both networks have seen."""
    for index, prefix in enumerate(row_prefixes):
        row = tree.rows[index]
        row.origin = row.root = _new_node(tree.nodes, tree.free_nodes, tree.prefixes, prefix)


@njit(cache=True)
def advance(
    tree: Tree,
    settings: MctsSettings,
    eos: int,
    uniforms: Floats,
    forced: Ints,
    guesses: int,
    may_expand: bool,
) -> int:
    """Run every row until it ends or waits for a network.

    A waiting row then plays up to `guesses` more rounds that lack an answer, as if each new
    prefix were worth what its parent is, and takes them all back. Only the needs that they
    queued remain. So a model call is wider, and the result is that of one round at a time.

    Returns the number of rows that have not ended, or NO_ROOM as soon as a pool is empty.
    """
    prefixes, candidates, nodes, rows, tokens, priors = tree[:6]
    free_prefixes, free_nodes, dropped, to_expand, to_judge = tree[6:]
    longest_entry = tokens.shape[1] + 3
    changed = np.zeros(JOURNAL_ROOM + longest_entry, np.int64)  # a stack of nodes
    before = np.empty(len(changed), nodes.dtype)  # and how each was
    running = 0
    for index in range(len(rows)):
        row, waits, real_rounds, real_height = rows[index], 0, 0, 0
        while row.root != NONE and free_prefixes[0] and free_nodes[0]:
            if _is_decided(nodes, prefixes, row, settings):
                if waits:
                    break
                depth = prefixes[nodes[row.root].prefix].depth
                wanted = forced[index, depth]
                child = _choose(
                    nodes, prefixes, row, settings.sample, uniforms[index, depth], wanted
                )
                if child != NONE:
                    tokens[index, depth] = prefixes[nodes[child].prefix].token
                    priors[index, depth] = nodes[child].prior
                if child == NONE or tokens[index, depth] == eos:
                    _discard(nodes, prefixes, free_nodes, dropped, row.origin)
                    row.root = NONE
                else:
                    _keep_only(nodes, prefixes, candidates, free_nodes, dropped, child)
                    row.root, row.rounds = child, 0
                continue

            leaf = _descend(nodes, prefixes, candidates, row.root, settings.c_puct, eos)
            at, rank = nodes[leaf].prefix, nodes[leaf].children
            new = NONE
            if prefixes[at].token != eos:
                if may_expand and prefixes[at].generator == NONE:
                    prefixes[at].generator = QUEUED
                    push(to_expand, at)
                new = _child_prefix(prefixes, candidates, free_prefixes, to_judge, at, rank)
                if new == NONE or prefixes[new].discriminator == QUEUED:
                    if not waits:
                        real_rounds, real_height = row.rounds, free_nodes[0]
                    waits += 1
            if waits:
                if waits > guesses or changed[0] >= JOURNAL_ROOM:
                    break
                _note_path(nodes, changed, before, leaf, row.root)
            if new != NONE:
                child = _new_node(nodes, free_nodes, prefixes, new)
                _adopt(nodes, leaf, child, candidates[at, rank].prior)
            value = prefixes[at if new == NONE else new].value
            _back_up(nodes, leaf, row.root, value, settings.mean_backup)
            row.rounds += 1

        has_room = free_prefixes[0] and free_nodes[0]
        if waits:
            _take_back(nodes, prefixes, free_nodes, changed, before, real_height)
            row.rounds = real_rounds
        if not has_room:
            return NO_ROOM
        running += row.root != NONE
    return running


@njit(cache=True, inline="always")
def _child_prefix(
    prefixes: NDArray, candidates: NDArray, free_prefixes: Ints, to_judge: Ints, at: int, rank: int
) -> int:
    """The prefix of a candidate, queued for D if it is new. NONE until both networks know `at`."""
    parent, candidate = prefixes[at], candidates[at, rank]
    if parent.generator < 0 or parent.discriminator < 0:
        return NONE
    if candidate.prefix == NONE:
        candidate.prefix = pop(free_prefixes)
        push(to_judge, candidate.prefix)
        new = prefixes[candidate.prefix]
        new.parent, new.rank, new.token, new.value = at, rank, candidate.token, parent.value
        new.depth, new.input = parent.depth + 1, parent.input
        new.holders, new.candidates, new.generator, new.discriminator = 0, 0, NONE, QUEUED
    return candidate.prefix


@njit(cache=True, inline="always")
def _note_path(nodes: NDArray, changed: Ints, before: NDArray, leaf: int, root: int) -> None:
    """Save every node that a round ending at `leaf` will change."""
    at = nodes[leaf].last if nodes[leaf].children else leaf
    while True:
        push(changed, at)
        before[changed[0]] = nodes[at]
        if at == root:
            return
        at = nodes[at].parent


@njit(cache=True, inline="always")
def _take_back(
    nodes: NDArray, prefixes: NDArray, free_nodes: Ints, changed: Ints, before: NDArray, height: int
) -> None:
    while changed[0]:
        nodes[changed[changed[0]]] = before[changed[0]]
        changed[0] -= 1
    while free_nodes[0] < height:  # the stack still lists the nodes that were taken from it
        free_nodes[0] += 1
        prefixes[nodes[free_nodes[free_nodes[0]]].prefix].holders -= 1


@njit(cache=True, inline="always")
def _descend(
    nodes: NDArray, prefixes: NDArray, candidates: NDArray, at: int, c_puct: float, eos: int
) -> int:
    """Follow V + c p sqrt(N(s) / (1 + N(c))) to an EOS, or to a node that gets a new child.

    Children not yet created differ only in p, so they are created in the order of their ranks.
    """
    while True:
        node = nodes[at]
        prefix = prefixes[node.prefix]
        if node.children == 0:
            return at
        best, best_score, best_token = NONE, -math.inf, eos
        if node.children < prefix.candidates:
            new = candidates[node.prefix, node.children]
            best_score = prefix.value + c_puct * new.prior * math.sqrt(node.visits)
            best_token = new.token
        sibling = node.first
        while sibling != NONE:
            child = nodes[sibling]
            score = child.value + c_puct * child.prior * math.sqrt(node.visits / (1 + child.visits))
            if score >= best_score:
                token = prefixes[child.prefix].token
                if score > best_score or token < best_token:
                    best, best_score, best_token = sibling, score, token
            sibling = child.sibling
        if best == NONE:
            return at
        at = best


@njit(cache=True, inline="always")
def _back_up(nodes: NDArray, at: int, root: int, value: float, mean: bool) -> None:
    while True:
        node = nodes[at]
        node.visits += 1
        if mean:
            node.value += (value - node.value) / node.visits
        else:
            node.value = max(node.value, value)
        if at == root:
            return
        at = node.parent


@njit(cache=True, inline="always")
def _is_decided(nodes: NDArray, prefixes: NDArray, row: Any, settings: MctsSettings) -> bool:
    root = nodes[row.root]
    if root.children == 0:
        return False
    if row.rounds >= settings.rounds or prefixes[root.prefix].candidates == 1:
        return True
    if settings.sample or not settings.early_stop:
        return False
    most, next_most, sibling = 0, 0, root.first
    while sibling != NONE:
        visits = nodes[sibling].visits
        most, next_most = max(most, visits), max(next_most, min(most, visits))
        sibling = nodes[sibling].sibling
    return most - next_most > settings.rounds - row.rounds


@njit(cache=True)
def _choose(
    nodes: NDArray, prefixes: NDArray, row: Any, sample: bool, uniform: float, wanted: int
) -> int:
    """The root's next child, with its probability added to log g. NONE if `wanted` has none."""
    total, leader, sibling = 0, nodes[row.root].first, nodes[row.root].first
    while sibling != NONE:
        child, best = nodes[sibling], nodes[leader]
        total += child.visits
        if (child.visits, prefixes[best.prefix].token) > (
            best.visits,
            prefixes[child.prefix].token,
        ):
            leader = sibling
        sibling = child.sibling
    passed, sibling = 0, nodes[row.root].first
    while sibling != NONE:
        child = nodes[sibling]
        share = child.visits if sample else total * (sibling == leader)
        passed += share
        if passed > uniform * total if wanted == FREE else prefixes[child.prefix].token == wanted:
            if share == 0:
                break
            row.log_g += math.log(share / total)
            return sibling
        sibling = child.sibling
    row.log_g = -math.inf
    return NONE


@njit(cache=True, inline="always")
def _new_node(nodes: NDArray, free_nodes: Ints, prefixes: NDArray, prefix: int) -> int:
    index = pop(free_nodes)
    node = nodes[index]
    node.prefix, node.value, node.visits, node.children = prefix, prefixes[prefix].value, 1, 0
    node.parent = node.first = node.last = node.sibling = NONE
    prefixes[prefix].holders += 1
    return index


@njit(cache=True, inline="always")
def _adopt(nodes: NDArray, parent: int, child: int, prior: float) -> None:
    node = nodes[parent]
    nodes[child].parent, nodes[child].prior = parent, prior
    if node.children:
        nodes[node.last].sibling = child
    else:
        node.first = child
    node.last = child
    node.children += 1


@njit(cache=True)
def _keep_only(
    nodes: NDArray,
    prefixes: NDArray,
    candidates: NDArray,
    free_nodes: Ints,
    dropped: Ints,
    child: int,
) -> None:
    """Discard the siblings of `child`. Its ancestors stay: a Transformer attends to them."""
    parent = nodes[nodes[child].parent]
    sibling = parent.first
    while sibling != NONE:
        following = nodes[sibling].sibling
        if sibling != child:
            _discard(nodes, prefixes, free_nodes, dropped, sibling)
        sibling = following
    parent.first, nodes[child].sibling = child, NONE
    for guessed in candidates[parent.prefix, parent.children : prefixes[parent.prefix].candidates]:
        if guessed.prefix != NONE:
            _list_if_unheld(prefixes, dropped, guessed.prefix)


@njit(cache=True)
def _discard(nodes: NDArray, prefixes: NDArray, free_nodes: Ints, dropped: Ints, top: int) -> None:
    """Free a subtree, and list the prefixes that no other row holds."""
    done = free_nodes[0]
    push(free_nodes, top)
    while done < free_nodes[0]:  # the top of the free stack serves as the queue
        done += 1
        node = nodes[free_nodes[done]]
        child = node.first
        while child != NONE:
            push(free_nodes, child)
            child = nodes[child].sibling
        prefixes[node.prefix].holders -= 1
        _list_if_unheld(prefixes, dropped, node.prefix)


@njit(cache=True, inline="always")
def _list_if_unheld(prefixes: NDArray, dropped: Ints, at: int) -> None:
    if prefixes[at].holders == 0 and not prefixes[at].is_listed:
        prefixes[at].is_listed = 1
        push(dropped, at)


@njit(cache=True)
def reclaim(tree: Tree) -> tuple[Ints, Ints]:
    """Free the dropped prefixes that are still unheld, and the guesses below them.

    Returns the handles for the generator and for the discriminator to release.
    """
    prefixes, candidates, free = tree.prefixes, tree.candidates, tree.free_prefixes
    first = free[0] + 1
    while tree.dropped_prefixes[0]:
        at = pop(tree.dropped_prefixes)
        prefix = prefixes[at]
        prefix.is_listed = 0
        if prefix.holders:
            continue
        for child in candidates[at, : prefix.candidates]:
            if child.prefix != NONE:
                _list_if_unheld(prefixes, tree.dropped_prefixes, child.prefix)
        if prefix.parent != NONE:
            candidates[prefix.parent, prefix.rank].prefix = NONE
        push(free, at)
    freed = free[first : free[0] + 1]
    handles = np.array([np.int64(prefixes[at].generator) for at in freed])
    return handles[handles != NONE], np.array(
        [np.int64(prefixes[at].discriminator) for at in freed]
    )
