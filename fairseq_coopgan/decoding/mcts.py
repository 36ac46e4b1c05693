"""Monte Carlo tree search guided by a discriminator: feeds the rounds their model calls."""

from collections.abc import Iterator

import numpy as np
from torch import Tensor

from fairseq_coopgan.decoding.candidates import likeliest
from fairseq_coopgan.decoding.rounds import FREE, NO_ROOM, MctsSettings, advance, plant, reclaim
from fairseq_coopgan.decoding.rules import Rules
from fairseq_coopgan.decoding.sampling import Decoded
from fairseq_coopgan.decoding.stepper import Floats, Ints, Stepper
from fairseq_coopgan.decoding.tree import NONE, Tree, empty_tree, pop_all, with_room
from fairseq_coopgan.errors import require

LOGITS_AT_ONCE = 1 << 24
FIRST_ROOM = 32
MAX_ROUNDS_TIMES_LENGTH = 20_000_000
CALL_ROWS = 128  # on a CPU, Transformers gain nothing from wider calls


def mcts(
    generator: Stepper,
    discriminator: Stepper,
    rules: Rules,
    inputs: Ints,
    uniforms: Floats,
    settings: MctsSettings,
    forced: Ints | None = None,
    call_rows: int = CALL_ROWS,
) -> Decoded:
    """Search a row for each of `inputs` [B]. `uniforms` is [B, T].

    A row of `forced` [B, T] that is not FREE is followed only to learn its log g, and is left
    unfinished, with g = 0, at the first token that the search could not have chosen.
    `call_rows` is the width of model call to aim for by guessing. It never changes the result.
    """
    require_within_limit(settings, rules)
    forced = np.full(uniforms.shape, FREE) if forced is None else forced
    tree = _planted(generator, discriminator, rules, inputs, settings)
    running = len(inputs)
    while running:
        guesses = max(0, call_rows // running - 1)
        for is_generators_turn in (True, False):  # an expansion lets D judge the first child
            arguments = (settings, rules.eos, uniforms, forced, guesses, is_generators_turn)
            while (running := advance(tree, *arguments)) == NO_ROOM:
                # If prefixes are left, the nodes ran out, though guesses have given some back.
                tree = with_room(tree, 1, tree.free_nodes[0] + 1 if tree.free_prefixes[0] else 1)
            if is_generators_turn:
                _expand(tree, generator, rules, settings)
            elif tree.to_judge[0]:
                _judge(tree, discriminator)
        if tree.dropped_prefixes[0]:
            for stepper, handles in zip((generator, discriminator), reclaim(tree), strict=True):
                stepper.release(handles)
    return Decoded(tree.tokens, np.log(tree.priors), tree.rows["log_g"].copy()).trimmed(rules.pad)


def require_within_limit(settings: MctsSettings, rules: Rules) -> None:
    require(
        settings.rounds * rules.width <= MAX_ROUNDS_TIMES_LENGTH,
        f"--mcts-rounds times the output length is past {MAX_ROUNDS_TIMES_LENGTH:,}",
    )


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
    probs = rules.probs(logits, tree.prefixes["input"][at], tree.prefixes["depth"][at])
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


def _parts(items: Ints, size: int) -> Iterator[Ints]:
    return (items[start : start + size] for start in range(0, len(items), size))
