"""Patches to fairseq's trainer and checkpoints, applied when the plugin is loaded."""

import functools
import logging
import pickle
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from fairseq import checkpoint_utils, options
from fairseq.file_io import PathManager
from fairseq.models import distributed_fairseq_model
from fairseq.trainer import Trainer

from fairseq_coopgan.atomic import published, remove_abandoned_drafts
from fairseq_coopgan.errors import UserError, require

logger = logging.getLogger(__name__)


@functools.cache
def apply() -> None:
    mark_dummy_batches()
    restart_the_clock_on_a_warm_start()
    announce_the_start_of_training()
    leave_a_finished_run_alone()
    write_checkpoints_atomically()
    explain_unreadable_checkpoints()
    allow_pytorch_ddp_on_cpu()
    keep_bf16_off_tpu()


def mark_dummy_batches() -> None:
    """A rank that has run out of batches gets a dummy, which must not weigh in others' rows."""
    prepare = Trainer._prepare_sample

    def prepare_and_mark(trainer: Any, sample: Any, is_dummy: bool = False) -> tuple[Any, bool]:
        sample, is_dummy = prepare(trainer, sample, is_dummy)
        return ({**sample, "is_dummy": True} if is_dummy else sample), is_dummy

    Trainer._prepare_sample = prepare_and_mark


def restart_the_clock_on_a_warm_start() -> None:
    """`--stop-time-hours` would count the time that the starting model was trained for."""
    load = Trainer.load_checkpoint

    def load_and_restart(trainer: Any, *args: Any, **options: Any) -> Any:
        extra_state = load(trainer, *args, **options)
        if trainer.get_num_updates() == 0:
            trainer._previous_training_time = 0
        return extra_state

    Trainer.load_checkpoint = load_and_restart


def announce_the_start_of_training() -> None:
    """fairseq never validates update 0, so the starting model could not remain the best."""
    load = checkpoint_utils.load_checkpoint

    def load_and_announce(cfg: Any, trainer: Any, **options: Any) -> tuple[Any, Any]:
        extra_state, epochs = load(cfg, trainer, **options)
        if hasattr(trainer.task, "begin_training"):
            trainer.task.begin_training(trainer)
        return extra_state, epochs

    checkpoint_utils.load_checkpoint = load_and_announce


def leave_a_finished_run_alone() -> None:
    """fairseq checks its limits after an update, so each repeat of a command would add one."""
    load = checkpoint_utils.load_checkpoint

    def load_and_check(cfg: Any, trainer: Any, **options: Any) -> tuple[Any, Any]:
        loaded, limits = load(cfg, trainer, **options), trainer.cfg.optimization
        if 0 < limits.max_update <= trainer.get_num_updates():
            logger.info(f"this run has had its {limits.max_update} updates")
            limits.max_epoch = -1
        return loaded

    checkpoint_utils.load_checkpoint = load_and_check


def write_checkpoints_atomically() -> None:
    """`checkpoint_last.pt` is a plain copy, and a failed write is retried into the same file."""
    save = checkpoint_utils.torch_persistent_save

    @contextmanager
    def replacing(name: str) -> Iterator[Path]:
        remove_abandoned_drafts(Path(name))  # of a run that was killed
        with published(Path(name)) as draft:
            yield draft

    def save_once(state: Any, name: str, async_write: bool = False) -> None:
        if async_write or "://" in name:
            save(state, name, async_write)
            return
        with replacing(name) as draft, draft.open("wb") as file:
            torch.save(state, file)

    class AtomicCopies(PathManager):
        @staticmethod
        def copy(source: str, destination: str, overwrite: bool = False) -> bool:
            if "://" in destination:
                return PathManager.copy(source, destination, overwrite)
            with replacing(destination) as draft:
                shutil.copyfile(source, draft)
            return True

    checkpoint_utils.torch_persistent_save, checkpoint_utils.PathManager = save_once, AtomicCopies


def explain_unreadable_checkpoints() -> None:
    """torch's own message for unsafe content suggests turning safe loading off."""
    load = checkpoint_utils.load_checkpoint_to_cpu
    name_of = checkpoint_utils.get_maybe_sharded_checkpoint_filename

    def existing(path: str) -> str:
        require(PathManager.isfile(path), f"{path}: no such checkpoint")
        return path

    def load_or_explain(path: str, *args: Any, **options: Any) -> dict[str, Any]:
        existing(path)
        try:
            return load(path, *args, **options)
        except pickle.UnpicklingError as error:
            _, found, name = str(error).partition("Unsupported global: GLOBAL ")
            cause = f"holds a pickled {name.split()[0]}, which is unsafe to load"
            raise UserError(f"{path} {cause if found else 'is not a checkpoint'}") from None
        except (EOFError, LookupError, OSError, RuntimeError) as error:
            reason = str(error).partition("\n")[0]
            raise UserError(
                f"{path} is truncated, or not a fairseq checkpoint ({reason})"
            ) from None

    checkpoint_utils.load_checkpoint_to_cpu = load_or_explain
    checkpoint_utils.get_maybe_sharded_checkpoint_filename = lambda *a: existing(name_of(*a))


def allow_pytorch_ddp_on_cpu() -> None:
    """fairseq always names a GPU, which torch refuses for a model on the CPU."""

    def wrap(module: torch.nn.Module, **options: Any) -> torch.nn.Module:
        if next(module.parameters()).is_cpu:
            options.update(device_ids=None, output_device=None)
        return torch.nn.parallel.DistributedDataParallel(module, **options)

    distributed_fairseq_model.DistributedDataParallel = wrap


def keep_bf16_off_tpu() -> None:
    """`--bf16` switches on TPU mode, although GPUs and CPUs have the type too."""
    parse = options.parse_args_and_arch

    def parse_without_tpu(parser: Any, input_args: Any = None, *args: Any, **kwargs: Any) -> Any:
        parsed = parse(parser, input_args, *args, **kwargs)
        namespace = parsed[0] if isinstance(parsed, tuple) else parsed
        if getattr(namespace, "bf16", False):
            namespace.tpu = parser.parse_known_args(input_args)[0].tpu
        return parsed

    options.parse_args_and_arch = parse_without_tpu
