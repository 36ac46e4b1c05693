"""Scores a model by decoding on validation data."""

import functools
import logging
from pathlib import Path
from typing import Any

import numpy as np
from fairseq.dataclass.configs import GenerationConfig

from fairseq_coopgan.criterions import workers
from fairseq_coopgan.errors import require
from fairseq_coopgan.metrics.diversity import copied_share, distinct_share
from fairseq_coopgan.metrics.oracle import Oracle
from fairseq_coopgan.metrics.unpaired import score_unpaired
from fairseq_coopgan.tasks.config import CoopganConfig
from fairseq_coopgan.tasks.dataset import TextDataset

logger = logging.getLogger(__name__)
MIN_DISTINCT, MAX_COPIED = 0.95, 0.10
ROWS_AT_ONCE = 1024
Row = tuple[int, ...]


class Judge:
    """The rows are the same at every validation, and so is the randomness."""

    def __init__(self, task: Any, train: str, valid: str) -> None:
        self._task, self._train, self._valid = task, train, valid
        path = task.cfg.valid_oracle
        require(
            not path or task.record.target.fixed_length,
            "--valid-oracle needs data made with `coopgan prepare --fixed-length`",
        )
        self._oracle = Oracle.load(Path(path)) if path else None

    def scores(self, model: Any) -> dict[str, float]:
        return self._paired(model) if self._task.has_source else self._unpaired(model)

    def _decode(self, model: Any, dataset: TextDataset, ids: list[int]) -> list[Row]:
        """Each worker decodes a share. All of them are here together, between two passes."""
        task = self._task
        flags = GenerationConfig(max_len_b=task.longest_target())
        if task.has_source:
            flags.beam = task.cfg.valid_beam
        generator = task.search_generator([model], CoopganConfig(seed=task.cfg.seed), flags)
        own = ids[workers.rank() :: workers.world_size()]
        outputs: dict[int, Row] = {}
        for start in range(0, len(own), ROWS_AT_ONCE):
            sample = dataset.batch(
                own[start : start + ROWS_AT_ONCE], next(model.parameters()).device
            )
            best = (
                tuple(h[0]["tokens"][:-1].tolist()) for h in generator.generate([model], sample)
            )
            outputs.update(zip(sample["id"].tolist(), best, strict=True))
        everything = {i: row for part in workers.gather(outputs) for i, row in part.items()}
        return [everything[i] for i in ids]

    def _spread(self, split: str) -> list[int]:
        size = len(self._task.dataset(split))
        return np.linspace(0, size - 1, min(size, self._task.cfg.valid_rows)).astype(int).tolist()

    def _rows(self, split: str, ids: Any = None) -> list[Row]:
        dataset = self._task.dataset(split)
        return [tuple(dataset.targets[i].tolist()[:-1]) for i in ids or range(len(dataset))]

    def _paired(self, model: Any) -> dict[str, float]:
        rows = self._decode(model, self._task.dataset(self._valid), self._spread(self._valid))
        outputs = [self._task.codec.decode(row) for row in rows]
        return {**self._paired_scorer.scores(outputs), "distinct": distinct_share(outputs)}

    @functools.cached_property
    def _paired_scorer(self) -> Any:
        from fairseq_coopgan.metrics.paired import PairedScorer

        ids, task = self._spread(self._valid), self._task
        columns = [[column[i] for i in ids] for column in task.folder.references(self._valid)]
        if not columns:  # a folder of fairseq-preprocess; its unknown words must match nothing
            texts = map(task.codec.decode, self._rows(self._valid, ids))
            columns = [[text.replace("<unk>", "UNKNOWNINREFERENCE") for text in texts]]
        return PairedScorer(columns)

    def _unpaired(self, model: Any) -> dict[str, float]:
        count = max(2, len(self._spread(self._train)))
        samples = self._decode(model, self._task.blank_dataset(count), list(range(count)))
        training, references, min_distinct, max_copied = self._standards
        scores = score_unpaired(samples, references)
        distinct, copied = scores["distinct"], copied_share(samples, training)
        if distinct < min_distinct:
            logger.warning(
                f"collapse: {distinct:.1%} of samples are distinct, under {min_distinct:.1%}"
            )
        if copied > max_copied:
            logger.warning(
                f"collapse: {copied:.1%} of samples copy training text, over {max_copied:.1%}"
            )
        kept = {name: scores[name] for name in ("bleu4", "self_bleu4", "distinct")}
        if self._oracle:
            texts = [self._task.codec.decode(sample) for sample in samples]
            kept["nll_oracle"] = float(
                self._oracle.nll(self._oracle.parse(texts, "samples")).mean()
            )
        return {
            **kept,
            "copied": copied,
            "collapsed": float(distinct < min_distinct or copied > max_copied),
        }

    @functools.cached_property
    def _standards(self) -> tuple[set[Row], list[Row], float, float]:
        """The limits give way as far as real text repeats itself and the training text."""
        training, valid, unk = (
            self._rows(self._train),
            self._rows(self._valid),
            self._task.record.target.unk,
        )
        count = len(self._spread(self._train))
        drawn = np.random.default_rng(0).choice(len(training), count, replace=False)
        min_distinct = MIN_DISTINCT * distinct_share([training[i] for i in drawn])
        seen = set(training)
        references = [tuple(-1 if token == unk else token for token in row) for row in valid]
        return seen, references, min_distinct, MAX_COPIED + copied_share(valid, seen)
