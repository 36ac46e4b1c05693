"""Checks fairseq-train's options together, and fills in those that depend on the model."""

import logging
from typing import Any

from omegaconf import OmegaConf, open_dict

from fairseq_coopgan.criterions.optimizer import CoopganAdamConfig
from fairseq_coopgan.errors import require
from fairseq_coopgan.models.architectures import LEAKGAN
from fairseq_coopgan.models.conv import PAPERS_DIM
from fairseq_coopgan.tasks.record import DiscriminatorSpec

logger = logging.getLogger(__name__)
LSTM_DIM = 128
COMPARE_ROWS = ("gcn_cooperative", "maligan", "leakgan")


def is_adversarial(root: Any) -> bool:
    return OmegaConf.is_config(root.criterion) and "disc_warmup" in root.criterion


def is_cooling(root: Any) -> bool:
    return root.criterion._name == "sequence_cooling"


def gives_up_likelihood(root: Any) -> bool:
    """Held-out likelihood gets worse while these criterions work, so validation decodes."""
    return root.criterion._name == "jsd_empirical" or is_cooling(root) or is_adversarial(root)


def discriminator_spec(
    root: Any, saved: DiscriminatorSpec | None, has_source: bool
) -> DiscriminatorSpec | None:
    """The checkpoint's discriminator if it has one, else a new one if the run needs it."""
    is_leaky = root.model._name == LEAKGAN
    require(is_leaky or root.criterion._name != "leakgan", f"leakgan needs --arch {LEAKGAN}")
    if not (is_adversarial(root) or is_leaky):
        return saved
    arch, dim = (getattr(root.criterion, name, None) for name in ("disc_arch", "disc_dim"))
    require(dim is None or dim > 0, "--disc-dim must be positive")
    if saved is None:
        rolls_out = is_adversarial(root) and "rollouts" in root.criterion
        arch = arch or ("conv" if is_leaky or (rolls_out and not has_source) else "generator")
        saved = DiscriminatorSpec(arch, dim or (PAPERS_DIM if arch == "conv" else LSTM_DIM))
    require(
        arch in (None, saved.arch),
        f"the checkpoint already has a discriminator (--disc-arch {saved.arch}); drop the flag, "
        "or start from a checkpoint without one",
    )
    require(
        saved.arch == "conv" or not is_leaky,
        f"--arch {LEAKGAN} reads the features of --disc-arch conv, not {saved.arch}",
    )
    return saved


def check_sharding(root: Any) -> None:
    """Before fairseq builds anything for it."""
    options = root.distributed_training
    decodes = gives_up_likelihood(root)
    decodes |= root.checkpoint.best_checkpoint_metric.startswith(("bleu", "chrf", "rouge", "nll_o"))
    require(
        str(options.ddp_backend) != "fully_sharded" or not decodes,
        "--ddp-backend fully_sharded cannot work: this run decodes, and a stepper needs whole "
        "weights; use pytorch_ddp or legacy_ddp",
    )
    is_ours = getattr(root.optimizer, "_name", None) == "coopgan_adam" or is_adversarial(root)
    require(
        str(options.zero_sharding) == "none" or not is_ours,
        "--zero-sharding does not work with coopgan_adam",
    )


def check_adversarial(root: Any) -> None:
    backend, criterion = str(root.distributed_training.ddp_backend), root.criterion
    require(
        backend != "slowmo" and not root.optimization.use_bmuf,
        "a discriminator needs --ddp-backend pytorch_ddp or legacy_ddp, without --use-bmuf",
    )
    require(
        not (root.common.memory_efficient_fp16 or root.common.memory_efficient_bf16),
        "a discriminator cannot be trained with --memory-efficient-fp16 or -bf16; drop the prefix",
    )
    require(
        not (criterion.gcn_freeze_generator and root.model._name == LEAKGAN),
        f"--gcn-freeze-generator: --arch {LEAKGAN} changes with its discriminator",
    )
    rows = (root.dataset.batch_size or 2) * root.distributed_training.distributed_world_size
    rows *= criterion.gcn_samples_per_source
    if str(getattr(criterion, "gcn_proposal", "")) == "smc":
        rows *= root.task.smc_particles
    require(
        rows > 1 or criterion.gcn_freeze_generator or criterion._name not in COMPARE_ROWS,
        "weights are normalised over a batch, so a batch of one row cancels the discriminator "
        "(--update-freq does not help); raise --batch-size or --gcn-samples-per-source",
    )


def give_discriminator_its_optimizer(root: Any, default_lr: float) -> None:
    name = getattr(root.optimizer, "_name", None)
    require(name in ("adam", "coopgan_adam"), "a discriminator needs --optimizer coopgan_adam")
    with open_dict(root):
        if name == "adam":
            logger.info("using coopgan_adam, which is adam with a learning rate for each network")
            root.optimizer = OmegaConf.merge(
                CoopganAdamConfig(), OmegaConf.to_container(root.optimizer)
            )
            root.optimizer._name = "coopgan_adam"
        if root.optimizer.disc_lr is None:
            root.optimizer.disc_lr = default_lr
