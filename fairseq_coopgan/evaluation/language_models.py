"""The LM score and the reverse-LM score (Caccia et al., 2020), from small LSTMs."""

import copy
import functools
import math
import random
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fairseq_coopgan.data.vocabulary import Vocabulary
from fairseq_coopgan.models.fast_linear import use_fast_linear
from fairseq_coopgan.models.lstm import LstmNetwork, LstmShape, Symbols
from fairseq_coopgan.models.scoring import network_log_probs

SHAPE, RATE, BATCH, MOST_EPOCHS, MOST_TEXTS = LstmShape(128, 128), 0.005, 64, 20, 50_000


class LanguageModels:
    """Each score is the negative log-likelihood of each text, with its number of tokens."""

    def __init__(self, vocabulary: Vocabulary, training: list[str], held_out: list[str]) -> None:
        self._vocabulary, self._held_out = vocabulary, held_out
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        self._training = training

    @functools.cached_property
    def _of_real_text(self) -> LstmNetwork:
        return self._trained_on(self._training)

    def forward(self, samples: list[str]) -> tuple[NDArray, NDArray]:
        """Quality: the samples under a model of real text."""
        return self._nll(self._of_real_text, samples)

    def reverse(self, samples: list[str]) -> tuple[NDArray, NDArray]:
        """Coverage: held-out real text under a model of the samples."""
        return self._nll(self._trained_on(samples), self._held_out)

    def _trained_on(self, texts: list[str]) -> LstmNetwork:
        """Until an epoch no longer helps on a tenth of them that is held out."""
        symbols, rng = self._vocabulary, random.Random(0)
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            network = LstmNetwork(None, Symbols(len(symbols), symbols.pad, symbols.eos), SHAPE)
        use_fast_linear(network.to(self._device), is_frozen=False)
        optimizer = torch.optim.Adam(network.parameters(), RATE, fused=True)
        texts = rng.sample(texts, min(len(texts), MOST_TEXTS))
        checks, rows = texts[: len(texts) // 10 + 1], symbols.encode(texts[len(texts) // 10 + 1 :])
        best, lowest = network, math.inf
        for _ in range(MOST_EPOCHS):
            rng.shuffle(rows)
            for start in range(0, len(rows), BATCH):
                optimizer.zero_grad()
                (-self._log_p(network, rows[start : start + BATCH]).mean()).backward()
                optimizer.step()
            if (nll := self._nll(network, checks)[0].sum()) >= lowest:
                break
            best, lowest = copy.deepcopy(network), nll
        return best

    @torch.no_grad()
    def _nll(self, network: LstmNetwork, texts: list[str]) -> tuple[NDArray, NDArray]:
        rows = self._vocabulary.encode(texts)
        parts = [self._log_p(network, rows[i : i + BATCH]) for i in range(0, len(rows), BATCH)]
        return -torch.cat(parts).double().cpu().numpy(), np.array(list(map(len, rows)))

    def _log_p(self, network: LstmNetwork, rows: Sequence[list[int]]) -> Tensor:
        eos, pad = self._vocabulary.eos, self._vocabulary.pad
        tokens = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, rows)), True, pad)
        return network_log_probs(network, None, tokens.to(self._device), eos, pad).sum(1)
