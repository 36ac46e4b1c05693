"""`fairseq_coopgan.load`: a checkpoint as an object that takes and returns strings."""

import dataclasses
import os
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from fairseq import checkpoint_utils
from fairseq.data import encoders
from fairseq.dataclass.configs import GenerationConfig

import fairseq_coopgan.plugin  # noqa: F401
from fairseq_coopgan.criterions.base import Batch
from fairseq_coopgan.data.folder import Folder
from fairseq_coopgan.decoding.text_guide import Guide
from fairseq_coopgan.errors import UserError, require
from fairseq_coopgan.models.access import evaluating, trained_discriminator
from fairseq_coopgan.tasks.config import CHOICES, CoopganConfig
from fairseq_coopgan.tasks.dataset import Order, Side, TextDataset
from fairseq_coopgan.tasks.model_task import ModelTask
from fairseq_coopgan.tasks.record import Record, languages_of

ROWS_AT_ONCE, TOKENS_AT_ONCE = 12_000, 8_192
SEARCH_OPTIONS = ("search", "mcts_", "smc_", "das_", "rerank_", "disc_", "seed")
PathLike = str | os.PathLike[str]


def load(
    checkpoint: PathLike, data: PathLike | None = None, device: str | None = None, **bpe: Any
) -> "Generator":
    """Open a checkpoint, on the GPU if there is one.

    A checkpoint of stock fairseq holds no dictionary: `data` names its folder if that has moved,
    and `bpe` takes fairseq's options, such as `bpe="sentencepiece", sentencepiece_model=...`.
    """
    state = checkpoint_utils.load_checkpoint_to_cpu(os.fspath(checkpoint))
    cfg = state["cfg"]
    record = Record.from_task_state(state.get("task_state")) or Record.of_stock_checkpoint(cfg.task)
    if data is not None:
        given = Record(*Folder.open(Path(data), *languages_of(cfg.task)).vocabularies())
        record = record or given
        given.require_same_dictionaries(record)
    if record is None:
        raise UserError(f"{checkpoint} holds no dictionary; name its data folder too")
    limits: dict[str, Any] = {
        n: getattr(cfg.task, n, None) or 1024
        for n in ("max_source_positions", "max_target_positions")
    }
    task = ModelTask(CoopganConfig(**limits), record)
    task.codec.bpe = encoders.build_bpe(Namespace(**bpe))
    task.codec.tokenizer = encoders.build_tokenizer(Namespace(**bpe))
    model = task.build_model(cfg.model, from_checkpoint=True)
    model.load_state_dict(state["model"], model_cfg=cfg.model)
    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    return Generator(task, model.to(device).eval(), cfg)


class Generator:
    """`model` is the fairseq model, and `cfg` the configuration that trained it."""

    def __init__(self, task: ModelTask, model: Any, cfg: Any) -> None:
        self.task, self.model, self.cfg = task, model, cfg

    def generate(
        self,
        inputs: Sequence[str] | str | None = None,
        *,
        num_samples: int | None = None,
        guide: Guide | None = None,
        **options: Any,
    ) -> list[str]:
        """An output for each source or prompt, or `num_samples` texts with neither.

        `options` are the flags of fairseq-generate, as in `search="mcts", mcts_rounds=20`. With
        `nbest=n`, each input has n outputs in a row. `guide` maps a list of texts to scores from
        0 to 1, and takes the discriminator's place in the search, which is then MCTS by default.
        """
        found = self.hypotheses(inputs, num_samples, guide, options)
        return [self.task.codec.decode(hypothesis["tokens"].tolist()) for hypothesis in found]

    def hypotheses(
        self,
        inputs: Sequence[str] | str | None,
        num_samples: int | None,
        guide: Guide | None,
        options: dict[str, Any],
    ) -> Iterator[dict[str, Any]]:
        """What `generate` decodes: fairseq's `tokens`, `positional_scores` and `score`."""
        task = self.task
        if inputs is None:
            require(not task.has_source, "this model needs sources")
            require(num_samples is None or num_samples > 0, "num_samples must be positive")
            dataset = task.blank_dataset(num_samples or 1)
        else:
            require(num_samples is None, "there is an output for each input; nbest gives more")
            dataset = task.input_dataset(task.codec.encode(_as_list(inputs), is_source=True))
        cfg, flags = _configurations({"search": "mcts", **options} if guide else options)
        generator = task.search_generator([self.model], cfg, flags, guide=guide)
        for start in range(0, len(dataset), ROWS_AT_ONCE):
            sample = self._batch(dataset, dataset.ids[start : start + ROWS_AT_ONCE])
            for hypotheses in generator.generate([self.model], sample):
                yield from hypotheses[: flags.nbest]

    def score(
        self,
        texts: Sequence[str] | str,
        sources: Sequence[str] | str | None = None,
        by: str = "generator",
    ) -> list[float]:
        """Each text's log p in nats or, by "discriminator", its probability of being real."""
        require(by in ("generator", "discriminator"), "`by` is 'generator' or 'discriminator'")
        dataset = self._pairs(_as_list(texts), None if sources is None else _as_list(sources))
        scores = torch.zeros(len(dataset), dtype=torch.double)
        limit = max(TOKENS_AT_ONCE, int(dataset.sizes.max(initial=0)))
        with evaluating(self.model):
            for ids in dataset.batch_by_size(dataset.ordered_indices(), max_tokens=limit):
                batch = Batch.of(self._batch(dataset, ids), self.task)
                score = self._log_p if by == "generator" else self._realness
                scores[batch.ids.cpu()] = score(batch).double().cpu()
        return scores.tolist()

    def _pairs(self, texts: list[str], sources: list[str] | None) -> TextDataset:
        task, (source_limit, limit) = self.task, self.task.positions
        require(
            (sources is not None) == task.has_source,
            f"this model {'needs' if task.has_source else 'takes no'} sources",
        )
        require(sources is None or len(sources) == len(texts), "give one source for each text")
        targets = Side.of(task.codec.encode(texts, is_source=False), limit)
        require((targets.full_sizes <= limit).all(), f"a text is past the model's {limit} tokens")
        given = (
            None
            if sources is None
            else Side.of(task.codec.encode(sources, is_source=True), source_limit)
        )
        return task.text_dataset(given, targets, Order.BY_LENGTH)

    def _log_p(self, batch: Batch) -> torch.Tensor:
        return batch.log_p(*batch.features(self.model))

    def _realness(self, batch: Batch) -> torch.Tensor:
        discriminator = trained_discriminator(self.model)
        encoded = discriminator.body.encode(batch.source)
        return discriminator(encoded, batch.target, batch.is_token)[:, -1].sigmoid()

    def _batch(self, dataset: TextDataset, ids: Any) -> dict[str, Any]:
        return dataset.batch(ids, next(self.model.parameters()).device)


def _as_list(texts: Sequence[str] | str) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)


def _configurations(options: dict[str, Any]) -> tuple[CoopganConfig, GenerationConfig]:
    ours = {f.name for f in dataclasses.fields(CoopganConfig) if f.name.startswith(SEARCH_OPTIONS)}
    theirs = {f.name for f in dataclasses.fields(GenerationConfig)} - {
        "prefix_size",
        "score_reference",
    }
    unknown = sorted(set(options) - ours - theirs)
    require(not unknown, f"unknown options: {', '.join(unknown)}")
    for name in set(CHOICES) & set(options):
        choices = list(CHOICES[name].__members__)
        require(options[name] in (None, *choices), f"{name} is one of {', '.join(choices)}")
    cfg = CoopganConfig(**{"seed": 1, **{n: v for n, v in options.items() if n in ours}})
    return cfg, GenerationConfig(**{n: v for n, v in options.items() if n in theirs})
