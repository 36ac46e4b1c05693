"""The expected reward of every prefix, by Monte Carlo completions."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from fairseq_coopgan.decoding.noise import keys_for, uniforms
from fairseq_coopgan.decoding.proposals import Request
from fairseq_coopgan.decoding.sampling import finish, rows_at_once
from fairseq_coopgan.decoding.stepper import Floats, Ints, Step, Stepper, on_device

Reward = Callable[[Ints, Ints], Tensor]  # [R] from the rows [R] that texts [R, T] grew out of
GPU_NODES, CPU_NODES = 1 << 19, 1 << 14  # the most that one call of the sampler may make


def prefix_values(
    generator: Stepper, request: Request, tokens: Ints, reward: Reward, count: int, first: int = 0
) -> Floats:
    """[B, T + 1]: the mean reward of `count` completions of the first t of `tokens` [B, T].

    Where the text is settled, that is its own reward. Columns before `first` are not estimated.
    No prefix is read twice: completions of all depths form one batch, from the cached nodes, which
    is cut only to fit the cache or the memory.
    """
    rules, every_row = request.rules, np.arange(len(tokens))
    own = reward(every_row, tokens).double().cpu().numpy()
    values = np.tile(own[:, None], tokens.shape[1] + 1)
    open_depths = np.minimum((tokens != rules.pad).sum(axis=1), rules.max_lengths[request.inputs])
    depths, rows = np.nonzero(np.arange(tokens.shape[1])[:, None] < open_depths)
    prefixes = _read(generator, request.inputs, tokens, depths, rows)

    jobs = np.flatnonzero(depths >= first)
    keys = keys_for(request.keys[rows[jobs], None], depths[jobs, None], np.arange(count)).flatten()
    wanted, rewards = jobs.repeat(count), [np.zeros(0)]
    is_cpu = prefixes.scores.is_cpu
    size = rows_at_once(rules.vocabulary_size, is_cpu)
    size = max(1, min(size, (CPU_NODES if is_cpu else GPU_NODES) // rules.width))
    for start in range(0, len(wanted), size):
        part, noise = (
            wanted[start : start + size],
            uniforms(keys[start : start + size], rules.width),
        )
        step = Step(prefixes.nodes[part], prefixes.scores[on_device(part, prefixes.scores)])
        tails = finish(generator, rules, request.inputs[rows[part]], noise, step, depths[part])
        texts = _joined(tokens[rows[part]], depths[part], tails.tokens, rules.pad)
        rewards.append(reward(rows[part], texts).double().cpu().numpy())
    values[rows[jobs], depths[jobs]] = np.concatenate(rewards).reshape(-1, count).mean(axis=1)
    generator.release(prefixes.nodes)
    return values


def _read(generator: Stepper, inputs: Ints, tokens: Ints, depths: Ints, rows: Ints) -> Step:
    """The node and the logits of each prefix. `depths` is sorted, and starts with all rows at 0."""
    steps = [generator.start(inputs)]
    nodes = steps[0].nodes.copy()
    for depth in range(1, depths[-1] + 1):
        level = rows[depths == depth]
        steps.append(generator.extend(nodes[level], tokens[level, depth - 1]))
        nodes[level] = steps[-1].nodes
    return Step(np.concatenate([s.nodes for s in steps]), torch.cat([s.scores for s in steps]))


def _joined(heads: Ints, depths: Ints, tails: Ints, pad: int) -> Ints:
    """The first `depths` [R] tokens of `heads`, then `tails`."""
    rows, columns = np.nonzero(tails != pad)
    texts = np.full((len(heads), (depths[rows] + columns).max() + 1), pad)
    is_kept = np.arange(depths.max()) < depths[:, None]
    texts[:, : depths.max()][is_kept] = heads[:, : depths.max()][is_kept]
    texts[rows, depths[rows] + columns] = tails[rows, columns]
    return texts
