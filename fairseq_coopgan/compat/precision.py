"""Patches to fairseq's half-precision training, applied when the plugin is loaded."""

import functools
from typing import Any
from unittest import mock

import torch
from fairseq.optim import FP16Optimizer
from fairseq.trainer import Trainer

from fairseq_coopgan.criterions.optimizer import CoopganAdam

MASTERS = "float32_weights"


@functools.cache
def apply() -> None:
    clip_each_network_alone()
    save_the_float32_weights()
    allow_fp16_on_cpu()


def _wraps_ours(wrapper: Any) -> bool:
    return isinstance(wrapper.fp32_optimizer, CoopganAdam)


def clip_each_network_alone() -> None:
    """The wrapper clips gradients that are still scaled, and then both networks by one factor."""
    clip = FP16Optimizer.clip_grad_norm

    def unscale_and_clip(wrapper: Any, max_norm: float, aggregate_norm_fn: Any = None) -> Any:
        if not _wraps_ours(wrapper):
            return clip(wrapper, max_norm, aggregate_norm_fn)
        wrapper._unscale_grads()
        norm = wrapper.fp32_optimizer.clip_grad_norm(max_norm, aggregate_norm_fn)
        if wrapper.scaler is not None:
            wrapper.scaler.check_overflow(norm)
        return norm

    FP16Optimizer.clip_grad_norm = unscale_and_clip


def save_the_float32_weights() -> None:
    """A resume rebuilds them from the rounded ones, which undoes the small steps taken since."""
    save, load = FP16Optimizer.state_dict, FP16Optimizer.load_state_dict

    def save_all(wrapper: Any) -> dict[str, Any]:
        masters = {MASTERS: [p.data for p in wrapper.fp32_params]} if _wraps_ours(wrapper) else {}
        return save(wrapper) | masters

    def load_all(wrapper: Any, state: dict[str, Any], *args: Any) -> None:
        load(wrapper, state, *args)
        for parameter, saved in zip(wrapper.fp32_params, state.get(MASTERS, ()), strict=False):
            parameter.data.copy_(saved)

    FP16Optimizer.state_dict, FP16Optimizer.load_state_dict = save_all, load_all


def allow_fp16_on_cpu() -> None:
    """Flat gradients, and the handling of an overflow, ask for a GPU even under `--cpu`."""
    build, step = Trainer._build_optimizer, Trainer.train_step

    def build_unflattened(trainer: Any) -> None:
        if not trainer.cuda or getattr(trainer.cfg.optimizer, "_name", "") == "coopgan_adam":
            trainer.cfg.common.fp16_no_flatten_grads = True  # nor has one tensor two rates
        build(trainer)

    def step_on_its_device(trainer: Any, *args: Any, **options: Any) -> Any:
        if trainer.cuda or not trainer.cfg.common.fp16:
            return step(trainer, *args, **options)
        with mock.patch.object(torch.Tensor, "cuda", lambda tensor: tensor):
            return step(trainer, *args, **options)

    Trainer._build_optimizer, Trainer.train_step = build_unflattened, step_on_its_device
