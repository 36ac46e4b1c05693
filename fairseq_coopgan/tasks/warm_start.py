"""Takes the architecture from the checkpoint that training is about to load."""

import logging
from argparse import Namespace
from pathlib import Path
from typing import Any

from fairseq import checkpoint_utils
from fairseq.dataclass.utils import omegaconf_no_object_check
from fairseq.models import ARCH_MODEL_REGISTRY, MODEL_REGISTRY
from omegaconf import open_dict

from fairseq_coopgan.errors import require
from fairseq_coopgan.models.architectures import LEAKGAN

logger = logging.getLogger(__name__)
SET_BY_EACH_RUN = ("dropout", "layerdrop", "checkpoint_activations", "offload_activations")


def checkpoint_to_load(cfg: Any) -> str | None:
    """The choice that fairseq's `load_checkpoint` will make from the `checkpoint` options."""
    last = Path(cfg.save_dir, f"checkpoint_last{cfg.checkpoint_suffix or ''}.pt")
    if cfg.restore_file != "checkpoint_last.pt":
        return cfg.restore_file if Path(cfg.restore_file).exists() else None
    return str(last) if last.exists() else cfg.get("continue_once") or cfg.finetune_from_model


def is_resuming(cfg: Any) -> bool:
    """Whether that checkpoint is this run's own."""
    return not cfg.reset_optimizer and checkpoint_to_load(cfg) != cfg.finetune_from_model


def adopt_architecture(root: Any) -> dict[str, Any] | None:
    """Replace `root.model` by the checkpoint's, and return the checkpoint, if there is one."""
    path = checkpoint_to_load(root.checkpoint)
    if path is None:
        return None
    state = checkpoint_utils.load_checkpoint_to_cpu(path)
    saved, asked = state["cfg"].model, root.model
    if (saved._name, asked._name) == ("coopgan_lstm", LEAKGAN):  # it becomes the worker
        saved._name = LEAKGAN
    require(
        _model_class(saved) is _model_class(asked),
        f"{path} holds --arch {saved._name}, not {asked._name}",
    )
    for name in list(vars(saved) if isinstance(saved, Namespace) else saved):
        if name.endswith(SET_BY_EACH_RUN) or "dropout" in name:
            value = getattr(asked, name, None)
            if value is not None:
                setattr(saved, name, value)
    with omegaconf_no_object_check(), open_dict(root):
        root.model = saved
    logger.info(f"the model's sizes are those of {path}")
    return state


def _model_class(cfg: Any) -> Any:
    return ARCH_MODEL_REGISTRY.get(cfg._name) or MODEL_REGISTRY.get(cfg._name)
