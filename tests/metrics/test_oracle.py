import numpy as np
import pytest
import torch

from fairseq_coopgan.data.text import read_lines
from fairseq_coopgan.errors import UserError
from fairseq_coopgan.metrics.oracle import Oracle


@pytest.mark.parametrize(
    ("name", "length", "expected"),
    [("seqgan", 20, [5.7632, 5.7928, 6.2571]), ("leakgan", 40, [4.1804, 4.2019, 4.0612])],
)
def test_the_published_samples_score_their_check_values(corpora, name, length, expected):
    oracle = Oracle.load(corpora / f"oracle/{name}_len{length}.npz")
    nll = oracle.nll(oracle.parse(read_lines(corpora / f"oracle/real_data_len{length}.txt.xz"), ""))
    assert [nll.mean(), nll[:100].mean(), nll[0]] == pytest.approx(expected, abs=6e-5)


def test_it_equals_torchs_lstm():
    oracle, rows = Oracle.seeded(9, 4, seed=1), torch.randint(9, (5, 6))
    arrays, lstm = (
        {k: torch.tensor(v) for k, v in oracle.arrays.items()},
        torch.nn.LSTM(4, 4, batch_first=True),
    )
    joined = [torch.cat([arrays[f"{kind}_{gate}"] for gate in "ifco"], -1) for kind in "WUb"]
    for parameter, value in zip(lstm.parameters(), [*joined, torch.zeros(16)], strict=True):
        parameter.data = value.t()
    hidden, _ = lstm(arrays["embedding"][torch.nn.functional.pad(rows[:, :-1], (1, 0))])
    log_p = (hidden @ arrays["W_out"] + arrays["b_out"]).log_softmax(2).gather(2, rows[..., None])
    np.testing.assert_allclose(oracle.nll(rows.numpy()), -log_p.detach().mean((1, 2)), rtol=1e-5)


def test_it_samples_what_it_scores():
    oracle = Oracle.seeded(3, 4, seed=2)
    rows, counts = np.unique(oracle.sample(40_000, 3, seed=0), axis=0, return_counts=True)
    np.testing.assert_allclose(counts / 40_000, np.exp(-3 * oracle.nll(rows)), atol=0.01)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["1 2", "", "1 9"], "line 3: '9' is not an id"),
        (["1 2", "1"], "line 2: 1 ids"),
        ([""], "no text"),
    ],
)
def test_other_text_is_refused(lines, message):
    with pytest.raises(UserError, match=message):
        Oracle.seeded(9, 4, seed=1).parse(lines, "f")


def test_other_files_are_refused(tmp_path):
    arrays = Oracle.seeded(9, 4, seed=1).arrays
    np.savez(tmp_path / "short.npz", **{**arrays, "b_out": np.zeros(8)})
    np.savez(tmp_path / "pickled.npz", **{**arrays, "b_out": np.array([{}])})
    (tmp_path / "text.npz").write_text("1 2 3")
    for name, message in (("short", "b_out of shape"), ("pickled", "not an"), ("text", "not an")):
        with pytest.raises(UserError, match=message):
            Oracle.load(tmp_path / f"{name}.npz")
