"""The inner loop of MCTS, compiled: select, create, back up, choose.

Each row goes at its own pace until it needs a network, and queues that need for mcts.py.
"""

import math
from typing import Any, NamedTuple

from numba import njit
from numpy.typing import NDArray

from fairseq_coopgan.decoding.stepper import Floats, Ints
from fairseq_coopgan.decoding.tree import NONE, Tree, pop, push

QUEUED = -2  # in place of a stepper handle
NO_ROOM = -1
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
def advance(tree: Tree, settings: MctsSettings, eos: int, uniforms: Floats, forced: Ints) -> int:
    """Run every row until it ends or waits for a network.

    Returns the number of rows that have not ended, or NO_ROOM as soon as a pool is empty.
    """
    prefixes, candidates, nodes, rows, tokens, priors = tree[:6]
    free_prefixes, free_nodes, dropped, to_expand, to_judge = tree[6:]
    running = 0
    for index in range(len(rows)):
        row = rows[index]
        while row.root != NONE:
            if not (free_prefixes[0] and free_nodes[0]):
                return NO_ROOM
            if _is_decided(nodes, prefixes, row, settings):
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
                    _keep_only(nodes, prefixes, free_nodes, dropped, child)
                    row.root, row.rounds = child, 0
                continue

            leaf = _descend(nodes, prefixes, candidates, row.root, settings.c_puct, eos)
            prefix = prefixes[nodes[leaf].prefix]
            if prefix.token != eos:
                if prefix.generator == NONE:
                    prefix.generator = QUEUED
                    push(to_expand, nodes[leaf].prefix)
                if prefix.generator == QUEUED:
                    break
                candidate = candidates[nodes[leaf].prefix, nodes[leaf].children]
                if candidate.prefix == NONE:
                    candidate.prefix = pop(free_prefixes)
                    _describe(prefixes[candidate.prefix], prefix, nodes[leaf], candidate.token)
                    push(to_judge, candidate.prefix)
                if prefixes[candidate.prefix].discriminator == QUEUED:
                    break
                child = _new_node(nodes, free_nodes, prefixes, candidate.prefix)
                _adopt(nodes, leaf, child, candidate.prior)
                prefix = prefixes[candidate.prefix]
            _back_up(nodes, leaf, row.root, prefix.value, settings.mean_backup)
            row.rounds += 1
        running += row.root != NONE
    return running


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
def _describe(new: Any, parent: Any, node: Any, token: int) -> None:
    new.parent, new.rank, new.token = node.prefix, node.children, token
    new.depth, new.input = parent.depth + 1, parent.input
    new.holders, new.candidates, new.generator, new.discriminator = 0, 0, NONE, QUEUED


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
    nodes: NDArray, prefixes: NDArray, free_nodes: Ints, dropped: Ints, child: int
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
        prefix = prefixes[node.prefix]
        prefix.holders -= 1
        if prefix.holders == 0 and not prefix.is_listed:
            prefix.is_listed = 1
            push(dropped, node.prefix)
