"""`--optimizer coopgan_adam`: Adam with a learning rate and a clipping norm for each network."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Optional

import torch
from fairseq import utils
from fairseq.optim import FairseqOptimizer, register_optimizer
from fairseq.optim.adam import FairseqAdamConfig

from fairseq_coopgan.errors import require
from fairseq_coopgan.models.discriminator import is_discriminators


@dataclass
class CoopganAdamConfig(FairseqAdamConfig):
    disc_lr: Optional[float] = field(
        default=None,
        metadata={"help": "D's constant learning rate (default: what suits its architecture)"},
    )
    disc_clip_norm: float = field(
        default=10.0, metadata={"help": "clip the norm of D's gradient to this; 0 for never"}
    )


@register_optimizer("coopgan_adam", dataclass=CoopganAdamConfig)
class CoopganAdam(FairseqOptimizer):
    """Group 0 is the generator, which follows `--lr`, its scheduler and `--clip-norm`."""

    def __init__(self, cfg: CoopganAdamConfig, params: Iterable[torch.nn.Parameter]) -> None:
        super().__init__(cfg)
        require(cfg.disc_lr is None or cfg.disc_lr >= 0, "--disc-lr cannot be negative")
        params, betas = list(params), cfg.adam_betas
        self._disc_lr, self._disc_clip_norm = cfg.disc_lr or 0.0, cfg.disc_clip_norm
        self._optimizer = torch.optim.AdamW(
            [
                {"params": [p for p in params if not is_discriminators(p)], "lr": cfg.lr[0]},
                {"params": [p for p in params if is_discriminators(p)], "lr": self._disc_lr},
            ],
            betas=tuple(ast.literal_eval(betas) if isinstance(betas, str) else betas),
            eps=cfg.adam_eps,
            weight_decay=cfg.weight_decay,
            fused=True,
        )

    def set_lr(self, lr: float) -> None:
        self.param_groups[0]["lr"], self.param_groups[1]["lr"] = lr, self._disc_lr

    def clip_grad_norm(self, max_norm: float, aggregate_norm_fn: Any = None) -> torch.Tensor:
        """Returns the generator's norm, or D's while only D learns. A NaN in either shows."""
        limits = (max_norm, self._disc_clip_norm)
        generator, discriminator = (
            utils.clip_grad_norm_(group["params"], limit, aggregate_norm_fn)
            for group, limit in zip(self.param_groups, limits, strict=True)
        )
        return generator + 0 * discriminator if generator else discriminator
