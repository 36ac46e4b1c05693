"""Monte Carlo tree search guided by a discriminator: feeds the rounds their model calls."""

from collections.abc import Iterator

import numpy as np
from torch import Tensor

from fairseq_coopgan.decoding.candidates import likeliest
from fairseq_coopgan.decoding.rounds import FREE, NO_ROOM, MctsSettings, advance, plant
from fairseq_coopgan.decoding.rules import Rules
from fairseq_coopgan.decoding.sampling import Decoded
from fairseq_coopgan.decoding.stepper import Floats, Ints, Stepper
from fairseq_coopgan.decoding.tree import NONE, Tree, empty_tree, pop_all, push_all, with_room
from fairseq_coopgan.errors import require

LOGITS_AT_ONCE = 1 << 24
FIRST_ROOM = 32


def mcts(
    generator: Stepper,
    discriminator: Stepper,
    rules: Rules,
    inputs: Ints,
    uniforms: Floats,
    settings: MctsSettings,
    forced: Ints | None = None,
) -> Decoded:
    """Search a row for each of `inputs` [B]. `uniforms` is [B, T].

    A row of `forced` [B, T] that is not FREE is followed only to learn its log g, and is left
    unfinished, with g = 0, at the first token that the search could not have chosen.
    """
    forced = np.full(uniforms.shape, FREE) if forced is None else forced
    tree = _planted(generator, discriminator, rules, inputs, settings)
    while running := advance(tree, settings, rules.eos, uniforms, forced):
        if running == NO_ROOM:
            tree = with_room(tree, prefixes=1, nodes=1)
            continue
        _release(tree, generator, discriminator)
        if tree.to_expand[0]:  # first, since each expansion is followed by a judgement
            _expand(tree, generator, rules, settings)
        else:
            _judge(tree, discriminator)
    _release(tree, generator, discriminator)
    return Decoded(tree.tokens, np.log(tree.priors), tree.rows["log_g"].copy()).trimmed(rules.pad)


def _planted(
    generator: Stepper, discriminator: Stepper, rules: Rules, inputs: Ints, settings: MctsSettings
) -> Tree:
    distinct, row_prefixes = np.unique(inputs, return_inverse=True)
    tree = empty_tree(
        len(inputs), rules.width, min(settings.top_k, rules.vocabulary_size), rules.pad
    )
    tree = with_room(tree, prefixes=len(inputs) + FIRST_ROOM, nodes=len(inputs) + FIRST_ROOM)
    origins = np.arange(len(distinct))  # the top of a new pool's stack
    tree.free_prefixes[0] -= len(origins)
    tree.prefixes["parent"][origins] = tree.prefixes["token"][origins] = NONE
    tree.prefixes["input"][origins] = distinct
    _store_candidates(tree, origins, *generator.start(distinct), rules, settings)
    _store_values(tree, origins, *discriminator.start(distinct))
    plant(tree, row_prefixes)
    return tree


def _expand(tree: Tree, generator: Stepper, rules: Rules, settings: MctsSettings) -> None:
    for part in _parts(pop_all(tree.to_expand), LOGITS_AT_ONCE // rules.vocabulary_size):
        parents = tree.prefixes["generator"][tree.prefixes["parent"][part]].astype(np.int64)
        step = generator.extend(parents, tree.prefixes["token"][part].astype(np.int64))
        _store_candidates(tree, part, *step, rules, settings)


def _judge(tree: Tree, discriminator: Stepper) -> None:
    waiting = pop_all(tree.to_judge)
    parents = tree.prefixes["discriminator"][tree.prefixes["parent"][waiting]].astype(np.int64)
    step = discriminator.extend(parents, tree.prefixes["token"][waiting].astype(np.int64))
    _store_values(tree, waiting, *step)


def _store_candidates(
    tree: Tree, at: Ints, handles: Ints, logits: Tensor, rules: Rules, settings: MctsSettings
) -> None:
    probs = rules.apply(logits, tree.prefixes["input"][at], tree.prefixes["depth"][at]).softmax(1)
    tokens, priors = likeliest(probs, tree.candidates.shape[1])
    is_candidate = priors > 0
    if settings.top_p < 1:
        is_candidate[:, 1:] &= priors.cumsum(axis=1)[:, :-1] < settings.top_p
    require(
        is_candidate[:, 0].all(), "the generator's output is not a number; its weights are broken"
    )
    tree.candidates["token"][at] = tokens
    tree.candidates["prior"][at] = priors
    tree.candidates["prefix"][at] = NONE
    tree.prefixes["candidates"][at] = is_candidate.sum(axis=1)
    tree.prefixes["generator"][at] = handles


def _store_values(tree: Tree, at: Ints, handles: Ints, log_odds: Tensor) -> None:
    values = log_odds.double().sigmoid().cpu().numpy()
    require(not np.isnan(values).any(), "the discriminator's output is not a number")
    tree.prefixes["value"][at] = values
    tree.prefixes["discriminator"][at] = handles


def _release(tree: Tree, generator: Stepper, discriminator: Stepper) -> None:
    if not tree.dropped_prefixes[0]:
        return
    dropped = pop_all(tree.dropped_prefixes)
    tree.prefixes["is_listed"][dropped] = 0
    dead = dropped[tree.prefixes["holders"][dropped] == 0]
    children = dead[tree.prefixes["parent"][dead] != NONE]
    tree.candidates["prefix"][
        tree.prefixes["parent"][children], tree.prefixes["rank"][children]
    ] = NONE
    expanded = tree.prefixes["generator"][dead]
    generator.release(expanded[expanded != NONE].astype(np.int64))
    discriminator.release(tree.prefixes["discriminator"][dead].astype(np.int64))
    push_all(tree.free_prefixes, dead)


def _parts(items: Ints, size: int) -> Iterator[Ints]:
    return (items[start : start + size] for start in range(0, len(items), size))
