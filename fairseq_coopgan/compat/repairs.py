"""Patches applied whenever fairseq is imported. Each cures a crash on a current stack."""

import argparse
import functools
import importlib
import os
import types
from typing import Any

import numpy as np
import torch
from fairseq import utils
from fairseq.data import data_utils, language_pair_dataset, token_block_dataset
from fairseq.dataclass import initialize
from fairseq.distributed import utils as distributed_utils
from fairseq.modules.transformer_layer import TransformerEncoderLayerBase

from fairseq_coopgan.compat.allocator import keep_freed_memory
from fairseq_coopgan.compat.messages import (
    exit_before_hydra_sees_user_errors,
    print_user_errors_briefly,
)

FAST_PATH_PARAMETERS = tuple(
    f"{part}_{kind}"
    for part in ("in_proj", "out_proj", "fc1", "fc2")
    for kind in ("weight", "bias")
)


@functools.cache
def apply() -> None:
    find_the_installed_plugin()
    load_the_plugin_before_hydras_defaults()
    restore_numpy_names()
    allow_checkpoint_types()
    broadcast_objects_with_torch()
    turn_off_encoder_fast_path()


def find_the_installed_plugin() -> None:
    """`--user-dir` ignores sys.path, and refuses a package that is already imported."""
    import_user_module = utils.import_user_module

    def import_plugin_or_folder(args: Any) -> None:
        if _is_the_plugin(args):
            importlib.import_module("fairseq_coopgan.plugin")
            print_user_errors_briefly()
            keep_freed_memory()
        else:
            import_user_module(args)

    utils.import_user_module = import_plugin_or_folder


def load_the_plugin_before_hydras_defaults() -> None:
    """fairseq-hydra-train fills in each component's options before it reads `user_dir`."""
    add_defaults = initialize.add_defaults

    def import_and_add(cfg: Any) -> None:
        if _is_the_plugin(cfg.get("common")):
            utils.import_user_module(cfg.common)
            exit_before_hydra_sees_user_errors()
        add_defaults(cfg)

    initialize.add_defaults = import_and_add


def _is_the_plugin(args: Any) -> bool:
    folder = getattr(args, "user_dir", None) or ""
    return os.path.basename(os.path.normpath(folder)) == "fairseq_coopgan"


def restore_numpy_names() -> None:
    """Three modules use `np.compat.long` or `np.percentile(interpolation=)`, which are gone."""

    class OldNumpy(types.ModuleType):
        compat = types.SimpleNamespace(long=int)

        def __getattr__(self, name: str) -> Any:
            return getattr(np, name)

        @staticmethod
        def percentile(values: Any, q: Any, interpolation: Any = "linear") -> Any:
            return np.percentile(values, q, method=interpolation)

    for module in (data_utils, language_pair_dataset, token_block_dataset):
        module.np = OldNumpy("numpy")


def allow_checkpoint_types() -> None:
    """`torch.load` refuses the plain data types in fairseq's checkpoints. It stays safe."""
    array, scalar = np.zeros(1).__reduce__()[0], np.float64(0).__reduce__()[0]
    dtypes = [type(np.dtype(code)) for code in ("i4", "i8", "f4", "f8")]
    allowed: list[Any] = [argparse.Namespace, np.ndarray, np.dtype, array, scalar, *dtypes]
    # Checkpoints written under numpy 1 name the same two functions by their old module.
    allowed += [(f, f"numpy.core.multiarray.{f.__name__}") for f in allowed[3:5]]
    torch.serialization.add_safe_globals(allowed)


def broadcast_objects_with_torch() -> None:
    """A distributed resume sends the checkpoint through a `torch.load` that refuses it."""

    def broadcast(obj: Any, src_rank: int, group: Any, dist_device: torch.device) -> Any:
        box = [obj]
        torch.distributed.broadcast_object_list(box, src_rank, group, dist_device)
        return box[0]

    distributed_utils._broadcast_object_slow = broadcast


def turn_off_encoder_fast_path() -> None:
    """After a load, 0.12.2's encoder takes a path that raises "Mask Type should be defined".

    That path has its own copies of eight parameters a layer, which 0.12.3 lacks. Loading
    ignores them, so that checkpoints pass between the two releases.
    """

    def load(layer: Any, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        for name in FAST_PATH_PARAMETERS:
            state_dict.pop(prefix + name, None)
            if hasattr(layer, name):
                state_dict[prefix + name] = getattr(layer, name).detach()
        torch.nn.Module._load_from_state_dict(layer, state_dict, prefix, *args)

    # The original is what switches the fast path on.
    TransformerEncoderLayerBase._load_from_state_dict = load


def drop_fast_path_parameters(model: torch.nn.Module) -> None:
    """They never get a gradient, which stops `pytorch_ddp`."""
    for layer in model.modules():
        if isinstance(layer, TransformerEncoderLayerBase):
            for name in FAST_PATH_PARAMETERS:
                layer._parameters.pop(name, None)
