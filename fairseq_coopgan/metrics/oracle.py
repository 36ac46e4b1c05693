"""NLL_oracle: how unlikely samples are under the LSTM that made the training data."""

import hashlib
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fairseq_coopgan.errors import UserError, require

GATES = "ifoc"
ROWS_AT_ONCE = 4096
LOGITS_AT_ONCE = 1 << 18  # they stay in the cache


def shapes(size: int, width: int) -> dict[str, tuple[int, ...]]:
    """The arrays of an oracle's .npz file, in SeqGAN's order. Vectors are rows."""
    gate = {"W": (width, width), "U": (width, width), "b": (width,)}
    gates = {f"{kind}_{name}": shape for name in GATES for kind, shape in gate.items()}
    return {"embedding": (size, width), **gates, "W_out": (width, size), "b_out": (size,)}


class Oracle:
    """It starts from id 0, which is also an ordinary token, and has no EOS."""

    def __init__(self, arrays: dict[str, NDArray]) -> None:
        self.arrays = arrays = {name: array.astype(np.float32) for name, array in arrays.items()}
        self.size, self._width = arrays["embedding"].shape
        joined = {k: np.concatenate([arrays[f"{k}_{gate}"] for gate in GATES], -1) for k in "WUb"}
        self._from_token = arrays["embedding"] @ joined["W"] + joined["b"]
        self._from_hidden = joined["U"]
        self._output = np.vstack([arrays["W_out"], arrays["b_out"]])

    @classmethod
    def load(cls, path: Path) -> "Oracle":
        require(path.is_file(), f"{path}: no such oracle")
        try:
            arrays = dict(np.load(path, allow_pickle=False))
            expected = shapes(*arrays["embedding"].shape)
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
            raise UserError(f"{path} is not an .npz file with an oracle's arrays") from None
        for name, shape in expected.items():
            found = arrays.get(name)
            require(
                found is not None and found.shape == shape,
                f"{path}: an oracle needs an array {name} of shape {shape}",
            )
        return cls({name: arrays[name] for name in expected})

    @classmethod
    def seeded(cls, size: int, width: int, seed: int) -> "Oracle":
        rng = np.random.default_rng(seed)
        return cls({name: rng.normal(size=shape) for name, shape in shapes(size, width).items()})

    def fingerprint(self) -> str:
        return hashlib.sha256(b"".join(a.tobytes() for a in self.arrays.values())).hexdigest()[:8]

    def parse(self, texts: Sequence[str], where: object) -> NDArray[np.int64]:
        """[B, T] from lines of ids. Blank lines are skipped."""
        ids = {str(i): i for i in range(self.size)}
        rows: list[list[int]] = []
        for number, words in enumerate(map(str.split, texts), 1):
            if not words:
                continue
            try:
                rows.append([ids[word] for word in words])
            except KeyError as word:
                cause = f"{word} is not an id of the oracle, from 0 to {self.size - 1}"
                raise UserError(f"{where}, line {number}: {cause}") from None
            if len(words) != len(rows[0]):
                raise UserError(
                    f"{where}, line {number}: {len(words)} ids, where the first line has "
                    f"{len(rows[0])}; an oracle's texts have one length (prepare --fixed-length)"
                )
        require(rows, f"{where} holds no text")
        return np.array(rows)

    def nll(self, rows: NDArray[np.int64]) -> NDArray[np.float64]:
        """[B] in nats a token, for `rows` [B, T]."""
        parts = np.array_split(rows, -(-len(rows) // ROWS_AT_ONCE))
        return np.concatenate([self._total_nll(part) for part in parts]) / rows.shape[1]

    def _total_nll(self, rows: NDArray[np.int64]) -> NDArray[np.float64]:
        total, state = np.zeros(len(rows)), self._first_state(len(rows))
        stride = max(1, LOGITS_AT_ONCE // self.size)
        for tokens in rows.T:
            for start in range(0, len(rows), stride):
                span = slice(start, start + stride)
                logits = self._logits(state[0][span])
                total[span] -= logits[np.arange(len(logits)), tokens[span]]
                total[span] += np.log(np.exp(logits, out=logits).sum(axis=1))
            state = self._step(*state, tokens)
        return total

    def sample(self, count: int, length: int, seed: int) -> NDArray[np.int64]:
        rng, state, columns = np.random.default_rng(seed), self._first_state(count), []
        for _ in range(length):
            ends = np.exp(self._logits(state[0])).cumsum(axis=1)
            columns.append((ends[:, :-1] < rng.random((count, 1)) * ends[:, -1:]).sum(axis=1))
            state = self._step(*state, columns[-1])
        return np.stack(columns, axis=1)

    def _first_state(self, count: int) -> tuple[NDArray, NDArray]:
        zeros = np.zeros((count, self._width), np.float32)
        return self._step(zeros, zeros, np.zeros(count, np.int64))

    def _step(self, hidden: NDArray, cell: NDArray, tokens: NDArray) -> tuple[NDArray, NDArray]:
        *gates, new = np.split(self._from_token[tokens] + hidden @ self._from_hidden, 4, axis=1)
        admit, keep, show = (0.5 + 0.5 * np.tanh(gate / 2) for gate in gates)
        cell = keep * cell + admit * np.tanh(new)
        return show * np.tanh(cell), cell

    def _logits(self, hidden: NDArray) -> NDArray:
        """The largest of each row is 0."""
        logits = np.hstack([hidden, np.ones_like(hidden[:, :1])]) @ self._output
        logits -= logits.max(axis=1, keepdims=True)
        return logits
