"""Two real processes over gloo, on loopback, from another folder."""

import itertools

import pytest
import torch
from support.checkpoints import changed, read, weights
from support.commands import run, train, training, write
from support.rank import run_two

GCN = "--criterion gcn_cooperative"
JSD = "--criterion jsd_empirical"
COOLING = "--criterion sequence_cooling"
SEQGAN = "--criterion seqgan --rollouts 1 --disc-dim 2"
LEAKGAN = f"{SEQGAN} --criterion leakgan --arch coopgan_leakgan --leakgan-mle-updates 1"
WARM, BACKENDS = "--disc-warmup 2", ["pytorch_ddp", "legacy_ddp"]


def train_two(cwd, data, name, flags):
    ranks = run_two(training(data, name, f"{flags} --valid-rows 9 --num-workers 2"), cwd)
    assert not changed(ranks[0]["model"], ranks[1]["model"])
    return ranks


@pytest.mark.parametrize(
    ("method", "backend"),
    [
        *itertools.product(
            [f"{GCN} {WARM} --gcn-proposal nucleus", f"{SEQGAN} {WARM}", JSD], BACKENDS
        ),
        (f"{GCN} --gcn-freeze-generator", "pytorch_ddp"),
        (f"--criterion coldgan --coldgan-replay 0.2 {WARM}", "pytorch_ddp"),
        (f"{LEAKGAN} {WARM}", "pytorch_ddp"),
        (COOLING, "pytorch_ddp"),
    ],
    ids=lambda value: value.split()[:2][-1],
)
def test_uneven_shards_with_warm_up_and_accumulation_stay_equal(trained, tmp_path, method, backend):
    flags = f"{method} --finetune-from-model {trained}/plain_mle/checkpoint_best.pt"
    flags += " --batch-size 72 --update-freq 2 --max-epoch 3"  # five batches
    first, second = train_two(
        tmp_path, trained / "plain", "run", f"{flags} --ddp-backend {backend}"
    )
    has_learnt = bool(changed(weights(trained / "plain_mle", "best"), first["model"]))
    assert has_learnt != ("freeze" in method)
    if method != JSD and "coldgan" not in method:  # one draws nothing, and the other repeats itself
        assert not any(row in second["drawn"][0] for row in first["drawn"][0])


@pytest.mark.parametrize(
    ("flags", "backend"),
    [
        *itertools.product([JSD, f"{GCN} --disc-warmup 0", f"{SEQGAN} --disc-warmup 0"], BACKENDS),
        (f"{GCN} --gcn-freeze-generator", "legacy_ddp"),
        (COOLING, "legacy_ddp"),
    ],
)
def test_two_ranks_of_4_give_the_gradient_of_one_of_8(trained, tmp_path, flags, backend):
    files = [
        write(tmp_path / n, (trained / n).read_text().splitlines()[:8])
        for n in ("text.txt", "ends.txt")
    ]
    splits = " ".join(f"--{split} {files[0]} {files[1]}" for split in ("train", "valid", "test"))
    run(f"coopgan prepare {splits} --like {trained}/pairs --out bin", tmp_path)
    flags += f" --finetune-from-model {trained}/pairs_gcn/checkpoint_last.pt --max-update 1"
    train_two(tmp_path, "bin", "two", f"{flags} --batch-size 4 --ddp-backend {backend}")
    train(tmp_path, "bin", "one", f"{flags} --batch-size 8")
    one, two = (read(tmp_path / name)["last_optimizer_state"]["state"] for name in ("one", "two"))
    assert any(state["exp_avg"].abs().max() > 1e-4 for state in one.values())
    torch.testing.assert_close(two, one, atol=1e-6, rtol=1e-3)


@pytest.mark.parametrize("method", [f"{GCN} {WARM}", f"{SEQGAN} {WARM}", JSD])
def test_resuming_on_two_ranks_changes_no_bit(trained, tmp_path, method):
    flags = f"{method} --dropout 0.1 --decoder-embed-dim 8 --decoder-hidden-size 8"
    for name, updates in (("whole", 20), ("parts", 10), ("parts", 20)):
        train_two(tmp_path, trained / "plain", name, f"{flags} --max-update {updates}")
    for part in ("model", "last_optimizer_state"):
        whole, parts = (read(tmp_path / name)[part] for name in ("whole", "parts"))
        torch.testing.assert_close(
            whole.get("state", whole), parts.get("state", parts), rtol=0, atol=0
        )
