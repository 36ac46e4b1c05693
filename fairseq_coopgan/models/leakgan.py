"""The network of `--arch coopgan_leakgan`: a manager that reads D's features, and a worker."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fairseq_coopgan.decoding.stepper import Ints
from fairseq_coopgan.models.cache import NodeCache
from fairseq_coopgan.models.conv import WINDOW, ConvFeatures
from fairseq_coopgan.models.lstm import LstmNetwork, LstmShape, Symbols, lstm_step
from fairseq_coopgan.models.network import Encoded

HORIZON, GOAL_SIZE = 4, 16  # c, and the size of w


class Plan(NamedTuple):
    leaked: Tensor  # [B, T, F] D's features after each token, without gradients
    goals: Tensor  # [B, T, F] unit vectors


class LeakGanNetwork(LstmNetwork):
    """The logits are O_t w_t, with one more column of O_t whose weight is always 1.

    That column is a `coopgan_lstm`, and the others start at zero. So such a checkpoint is a
    LeakGAN generator that ignores its goals, and training can start from it.
    """

    def __init__(self, symbols: Symbols, shape: LstmShape, extractor: ConvFeatures) -> None:
        super().__init__(None, symbols, shape)
        self._extractor = (extractor,)  # D's, so in a tuple, where torch does not register it
        self.pad = symbols.pad
        self.manager = nn.LSTM(extractor.width, shape.hidden, batch_first=True)
        self.goal = nn.Linear(shape.hidden, extractor.width)
        self.goal_projection = nn.Linear(extractor.width, GOAL_SIZE, bias=False)
        self.steering = nn.Linear(GOAL_SIZE * (shape.hidden + 1), symbols.size, bias=False)
        nn.init.zeros_(self.steering.weight)

    @property
    def extractor(self) -> ConvFeatures:
        return self._extractor[0]

    def plan(self, previous: Tensor) -> Plan:
        leaked = self.extractor.of_prefixes(previous, previous != self.pad)
        return Plan(leaked, self.goal_of(self.manager(leaked)[0]))

    def goal_of(self, manager_state: Tensor) -> Tensor:
        return F.normalize(self.goal(manager_state), dim=-1, eps=1e-6)

    def features(self, encoded: Encoded | None, previous: Tensor) -> Tensor:
        return self.features_given(self.plan(previous).goals, previous)

    def features_given(self, goals: Tensor, previous: Tensor) -> Tensor:
        """The worker's state, then w."""
        recent = F.pad(self.goal_projection(goals), (0, 0, HORIZON - 1, 0)).unfold(1, HORIZON, 1)
        return torch.cat([super().features(None, previous), recent.sum(3)], 2)

    def logits(self, features: Tensor) -> Tensor:
        hidden, w = features.split([self.width, GOAL_SIZE], -1)
        products = (w[..., None] * F.pad(hidden, (0, 1), value=1)[..., None, :]).flatten(-2)
        return self.steering(products).add_(self.output(hidden))

    def cache(self, encoded: Encoded | None) -> NodeCache:
        return LeakGanCache(self)


class LeakGanCache(NodeCache):
    """A node keeps both LSTMs' states, the filters' peaks, the last projected goals and tokens."""

    def __init__(self, network: LeakGanNetwork) -> None:
        self._network, layer = network, 2 * network.width
        self._sizes = [
            network.lstm.num_layers * layer,
            layer,
            network.extractor.width,
            HORIZON * GOAL_SIZE,
        ]
        super().__init__(network.embed.weight, (sum(self._sizes),), network.eos)
        self._windows = np.zeros((0, WINDOW), np.int64)

    def advance(self, nodes: Ints, tokens: Tensor, is_start: bool) -> Tensor:
        network, count = self._network, len(nodes)
        if is_start:
            states = self.states.new_zeros(count, sum(self._sizes))
        else:
            states = self.read(self.parents[nodes])
        worker, manager, peaks, goals = states.split(self._sizes, 1)
        worker, manager = (part.unflatten(1, (-1, 2, network.width)) for part in (worker, manager))

        windows, lengths = self._windows_after(nodes, tokens), self.tensor(self.depths[nodes] + 1)
        peaks.clamp_min_(network.extractor.last_responses(windows, lengths).to(peaks.dtype))
        goal = network.goal_of(
            lstm_step(network.manager, network.extractor.from_peaks(peaks), manager)
        )
        goals.copy_(torch.cat([goals[:, GOAL_SIZE:], network.goal_projection(goal)], 1))
        hidden = lstm_step(network.lstm, network.embed(tokens), worker)
        self.write(nodes, states)
        return torch.cat([hidden, goals.unflatten(1, (HORIZON, GOAL_SIZE)).sum(1)], 1)

    def _windows_after(self, nodes: Ints, tokens: Tensor) -> Tensor:
        """What lies before a text's start is arbitrary: no filter that reaches it counts."""
        if extra := len(self.states) - len(self._windows):
            self._windows = np.pad(self._windows, ((0, extra), (0, 0)))
        before = self._windows[self.parents[nodes], 1:]
        self._windows[nodes] = np.column_stack([before, tokens.cpu().numpy()])
        return self.tensor(self._windows[nodes])
