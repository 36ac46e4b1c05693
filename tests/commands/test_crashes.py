"""Kills and full disks."""

import shutil
import signal
from functools import partial

import pytest
import torch
from support.accidents import die_at_rename, die_in_update, fill_the_disk
from support.checkpoints import changed, read
from support.commands import U, attempt, refusal, run, train, training, write

from fairseq_coopgan.data import grammar

GCN = "--criterion gcn_cooperative --finetune-from-model plain_mle/checkpoint_best.pt --lr 0.001"
GCN += " --disc-warmup 2 --max-update 8 --save-interval-updates 3 --valid-rows 20 --dropout 0.1"
FULL = partial(fill_the_disk, 20_000)


@pytest.fixture(scope="module")
def undisturbed(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    train(trained, "plain", folder, GCN)
    return folder


def assert_same_run(folder, expected):
    for name in ("last", "best"):
        assert not changed(read(expected, name)["model"], read(folder, name)["model"])
    states = [read(run)["last_optimizer_state"]["state"] for run in (folder, expected)]
    torch.testing.assert_close(*states, rtol=0, atol=0)


@pytest.mark.parametrize(
    "accident",
    [partial(die_in_update, 5)] + [partial(die_at_rename, n, n % 2) for n in (1, 2, 3, 4, 5, 7, 8)],
    ids=lambda accident: f"{accident.func.__name__}{accident.args[0]}",
)
def test_a_killed_run_ends_the_same_when_repeated(trained, undisturbed, tmp_path, accident):
    command = training("plain", tmp_path, GCN)
    assert attempt(command, trained, accident).status == -signal.SIGKILL
    assert all(torch.load(path)["model"] for path in tmp_path.glob("*.pt"))
    run(command, trained)
    assert_same_run(tmp_path, undisturbed)
    assert not list(tmp_path.glob(".*"))


def test_repeating_a_finished_run_changes_nothing(trained, undisturbed, tmp_path):
    train(trained, "plain", shutil.copytree(undisturbed, tmp_path / "run"), GCN)
    assert_same_run(tmp_path / "run", undisturbed)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_training_on_a_full_disk_keeps_its_checkpoints(trained, undisturbed, tmp_path):
    before = contents(shutil.copytree(undisturbed, tmp_path / "run"))
    command = training("plain", tmp_path / "run", f"{GCN} --max-update 9")
    assert "cannot write" in refusal(command, trained, partial(fill_the_disk, 100_000))
    assert contents(tmp_path) == before


def test_prepare_keeps_the_earlier_folder(tmp_path):
    write(tmp_path / "small", grammar.sentences(20))
    write(tmp_path / "large", grammar.sentences(2000))
    run("coopgan prepare --train small --out bin", tmp_path)
    before, command = contents(tmp_path), "coopgan prepare --train large --out bin"
    assert "cannot write bin" in refusal(command, tmp_path, FULL)
    assert contents(tmp_path) == before
    assert attempt(command, tmp_path, partial(die_at_rename, 1, False)).status == -signal.SIGKILL
    assert before.items() <= contents(tmp_path).items()


def test_the_earlier_output_file_is_kept(trained, tmp_path):
    earlier = write(tmp_path / "o", ["earlier"])
    command = f"fairseq-generate plain {U} --path plain_mle/checkpoint_best.pt --quiet"
    command += f" --output-file {earlier}"
    assert "cannot write" in refusal(command, trained, FULL)
    assert contents(tmp_path) == {earlier: b"earlier\n"}
    assert attempt(command, trained, partial(die_at_rename, 1, True)).status == -signal.SIGKILL
    assert earlier.read_text() == "earlier\n"


@pytest.mark.parametrize("is_hub", [False, True])
def test_export_leaves_nothing_half_written(trained, tmp_path, is_hub):
    checkpoint = "plain_mle/checkpoint_best.pt"
    if is_hub:
        train(trained, "hub_pairs", "crash_t5", "--arch coopgan_hf --hf-model t5 --max-update 1")
        checkpoint = "crash_t5/checkpoint_last.pt"
    command = f"coopgan export {checkpoint} --out {tmp_path}/model"
    assert "cannot write" in refusal(command, trained, FULL)
    assert not list(tmp_path.iterdir())
