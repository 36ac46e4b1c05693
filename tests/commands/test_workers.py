"""Two real processes over gloo, on loopback, from another folder."""

import os
import shlex
import socket
import subprocess
from pathlib import Path

import pytest
import torch
from support.checkpoints import changed, read, weights
from support.commands import BIN, run, train, training, write

RANK = Path(__file__).parents[1] / "support" / "rank.py"
GCN = "--criterion gcn_cooperative"
JSD = "--criterion jsd_empirical"


def train_two(cwd, data, name, flags):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    arguments = training(data, name, f"{flags} --valid-rows 9").removeprefix("fairseq-train")
    command = (
        f"{BIN}/torchrun --nnodes 1 --nproc-per-node 2 --master-addr 127.0.0.1 "
        f"--master-port {port} "
        f"{RANK} {cwd} {arguments} --distributed-backend gloo --distributed-world-size 2 "
        "--num-workers 2"
    )
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    result = subprocess.run(
        shlex.split(command), cwd=cwd, env=environment, capture_output=True, text=True, timeout=240
    )
    assert result.returncode == 0, result.stderr[-5000:]
    ranks = [torch.load(cwd / f"rank{rank}.pt") for rank in (0, 1)]
    assert not changed(ranks[0]["model"], ranks[1]["model"])
    return ranks


@pytest.mark.parametrize("backend", ["pytorch_ddp", "legacy_ddp"])
def test_uneven_shards_with_warm_up_and_accumulation_stay_equal(trained, tmp_path, backend):
    flags = f"{GCN} --finetune-from-model {trained}/plain_mle/checkpoint_best.pt --disc-warmup 2"
    flags += " --gcn-proposal nucleus --batch-size 72 --update-freq 2 --max-epoch 3"  # five batches
    first, second = train_two(
        tmp_path, trained / "plain", "run", f"{flags} --ddp-backend {backend}"
    )
    assert changed(weights(trained / "plain_mle", "best"), first["model"])
    assert not any(row in second["drawn"][0] for row in first["drawn"][0])


@pytest.mark.parametrize(
    ("flags", "backend"),
    [
        (JSD, "pytorch_ddp"),
        (f"{GCN} --disc-warmup 0", "pytorch_ddp"),
        (f"{GCN} --gcn-freeze-generator", "legacy_ddp"),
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


def test_resuming_on_two_ranks_changes_no_bit(trained, tmp_path):
    flags = f"{GCN} --disc-warmup 3 --dropout 0.1 --decoder-embed-dim 8 --decoder-hidden-size 8"
    for name, updates in (("whole", 20), ("parts", 10), ("parts", 20)):
        train_two(tmp_path, trained / "plain", name, f"{flags} --max-update {updates}")
    for part in ("model", "last_optimizer_state"):
        whole, parts = (read(tmp_path / name)[part] for name in ("whole", "parts"))
        torch.testing.assert_close(
            whole.get("state", whole), parts.get("state", parts), rtol=0, atol=0
        )
