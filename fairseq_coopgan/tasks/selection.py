"""Chooses `checkpoint_best` by decoding, with the starting model among the candidates."""

import logging
import math
import os
from typing import Any

from fairseq import checkpoint_utils

from fairseq_coopgan.errors import require
from fairseq_coopgan.models.architectures import LEAKGAN
from fairseq_coopgan.tasks.judging import Judge
from fairseq_coopgan.tasks.training_options import gives_up_likelihood, is_adversarial

logger = logging.getLogger(__name__)
PAIRED = ("bleu", "chrf", "rouge1", "rouge2", "rougeL", "rougeLsum")
ORACLE = "nll_oracle"
MERIT = "merit"  # what fairseq compares: the chosen score, or this for a collapsed model:
COLLAPSED = -1.0
FIRST_BATCH = {"version": 2, "epoch": 1, "iterations_in_epoch": 0, "shuffle": True}


class Selection:
    def __init__(self, task: Any, root: Any, metric: str) -> None:
        self._judge = Judge(
            task, root.dataset.train_subset, root.dataset.valid_subset.split(",")[0]
        )
        self._root, self._metric = root, metric
        self._trainer: Any = None
        self.scores: dict[str, float] = {}

    @classmethod
    def configure(cls, task: Any, root: Any) -> "Selection | None":
        """Point fairseq's `--best-checkpoint-metric` at what suits the criterion."""
        options = root.checkpoint
        metric = options.best_checkpoint_metric
        if root.dataset.disable_validation:
            return None
        if metric == "loss" and is_adversarial(root) and root.criterion.gcn_freeze_generator:
            options.best_checkpoint_metric = "disc_loss"
            return None
        if metric == "loss" and gives_up_likelihood(root):
            metric = ORACLE if task.cfg.valid_oracle else "bleu"
        if metric not in (*PAIRED, "bleu4", ORACLE):
            return None
        require(metric != ORACLE or task.cfg.valid_oracle, f"{ORACLE} needs --valid-oracle FILE")
        if not task.has_source and metric == "bleu":
            metric = "bleu4"
        require(
            (metric in PAIRED) == task.has_source,
            f"--best-checkpoint-metric {metric} does not suit this data; bleu always does",
        )
        require(
            min(task.cfg.valid_rows, task.cfg.valid_beam) > 0,
            "--valid-rows and -beam must be positive",
        )
        options.best_checkpoint_metric, options.maximize_best_checkpoint_metric = MERIT, True
        if hasattr(root.lr_scheduler, "maximize_best_checkpoint_metric"):
            root.lr_scheduler.maximize_best_checkpoint_metric = True
        return cls(task, root, metric)

    def begin_training(self, trainer: Any) -> None:
        self._trainer = trainer
        if hasattr(checkpoint_utils.save_checkpoint, "best"):  # a resumed run
            return
        self._start_from(trainer.get_model())

    def end_warmup(self) -> None:
        """The starting generator is saved again, now with a trained D, which LeakGAN's reads."""
        if self._root.model._name == LEAKGAN:
            self._start_from(self._trainer.get_model())
        else:
            self._save_as_best()

    def _start_from(self, model: Any) -> None:
        self.judge(model)
        logger.info(
            "starting model | " + " | ".join(f"{k} {v:.4g}" for k, v in self.scores.items())
        )
        # There is always a checkpoint_best, so a collapsed start stands until something is sound.
        checkpoint_utils.save_checkpoint.best = max(self.scores[MERIT], 0.0)
        self._save_as_best()

    def judge(self, model: Any) -> None:
        scores = self._judge.scores(model)
        merit = math.exp(-scores[ORACLE]) if self._metric == ORACLE else scores[self._metric]
        self.scores = {**scores, MERIT: COLLAPSED if scores.get("collapsed") else merit}

    def _save_as_best(self) -> None:
        trainer, options = self._trainer, self._root.checkpoint
        if options.no_save:
            return
        trainer.consolidate_optimizer()
        if trainer.should_save_checkpoint_on_current_rank:
            best = checkpoint_utils.save_checkpoint.best
            path = os.path.join(options.save_dir, f"checkpoint_best{trainer.checkpoint_suffix}.pt")
            extra_state = {"train_iterator": FIRST_BATCH, "val_loss": best, "best": best}
            trainer.save_checkpoint(path, extra_state)
