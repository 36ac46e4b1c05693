"""`--task coopgan`: conditional when the folder has a source side, unconditional when not."""

import json
import logging
import math
from pathlib import Path
from typing import Any

import numpy as np
from fairseq.data import data_utils, encoders
from fairseq.logging import metrics
from fairseq.optim import AMPOptimizer
from fairseq.tasks import register_task
from torch import Tensor

from fairseq_coopgan.criterions import workers
from fairseq_coopgan.data.folder import Folder
from fairseq_coopgan.errors import require
from fairseq_coopgan.models.discriminator import is_discriminators
from fairseq_coopgan.tasks import training_options
from fairseq_coopgan.tasks.config import CoopganConfig
from fairseq_coopgan.tasks.dataset import Order, Side, TextDataset
from fairseq_coopgan.tasks.dictionary import TokenizerAsBpe
from fairseq_coopgan.tasks.model_task import ModelTask
from fairseq_coopgan.tasks.output_file import OutputFile
from fairseq_coopgan.tasks.record import Record, languages_of
from fairseq_coopgan.tasks.schedule import Schedule
from fairseq_coopgan.tasks.selection import Selection
from fairseq_coopgan.tasks.warm_start import adopt_architecture, is_resuming

logger = logging.getLogger(__name__)
DEFAULT_SAMPLES, MAX_SAMPLES = 1000, 10_000_000
CHANCE_ACCURACY = 0.52
REPLAY, RECENT = "coopgan_replay", "coopgan_recent"


@register_task("coopgan", dataclass=CoopganConfig)
class CoopganTask(ModelTask):
    """What fairseq's commands call. `root` is the whole configuration of the command."""

    def __init__(self, cfg: CoopganConfig, **_: Any) -> None:
        require(cfg.data, "name the data folder")
        self.folder = Folder.open(Path(str(cfg.data)), cfg.source_lang, cfg.target_lang)
        super().__init__(cfg, Record(*self.folder.vocabularies()))
        self.root = cfg._get_root()
        if "distributed_training" in self.root:
            training_options.check_sharding(self.root)
        if self.folder.languages and "task" in self.root:  # so that the checkpoint names them
            self.root.task.source_lang, self.root.task.target_lang = self.folder.languages
        self._has_own_checkpoint = self._is_adversarial = False
        self._selection: Selection | None = None
        self.schedule = Schedule()
        self.earlier_negatives: list[tuple[int, list[int]]] = []  # ColdGAN's: (row id, tokens)
        self.recent_samples = np.zeros(0, np.int64)  # the phrase critic's, end to end
        self._generation: TextDataset | None = None
        self._output: OutputFile | None = None

    # The model

    def state_dict(self) -> dict[str, str]:
        memories = {REPLAY: self.earlier_negatives, RECENT: self.recent_samples.tolist()}
        return self.record.to_task_state() | {name: json.dumps(x) for name, x in memories.items()}

    def load_state_dict(self, task_state: dict[str, Any]) -> None:
        saved = Record.from_task_state(task_state)
        self._has_own_checkpoint = saved is not None
        self.record.discriminator = saved.discriminator if saved else None
        if saved is not None:
            self.record.require_same_dictionaries(saved)
            self.record.blueprints = saved.blueprints

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> Any:
        if not from_checkpoint:
            return self._build_for_training()
        # A Namespace holds all of a run's options; otherwise they are in the configuration above.
        self._check_origin(cfg if hasattr(cfg, "criterion") else cfg._get_root().task)
        return super().build_model(cfg, from_checkpoint)

    def _check_origin(self, task_cfg: Any) -> None:
        """`task_cfg` is that of the run that made the checkpoint."""
        source, target = languages_of(task_cfg)
        require(  # a joined dictionary would not give this away
            (target, source) != self.folder.languages,
            f"the checkpoint translates {source} to {target}; add -s {source} -t {target}",
        )
        if not self._has_own_checkpoint and (origin := Record.of_stock_checkpoint(task_cfg)):
            self.record.require_same_dictionaries(origin)

    def _build_for_training(self) -> Any:
        root, self.is_training = self.root, True
        require(root.model is not None, "name an architecture, such as --arch coopgan_lstm")
        is_adversarial = training_options.is_adversarial(root)
        if is_adversarial:
            training_options.check_adversarial(root)
        self._selection = Selection.configure(self, root)
        if checkpoint := adopt_architecture(root):
            self.load_state_dict(task_state := checkpoint.get("task_state", {}))
            if is_resuming(root.checkpoint):  # row ids mean nothing in another run's data
                self.earlier_negatives = json.loads(task_state.get(REPLAY, "[]"))
                self.recent_samples = np.array(json.loads(task_state.get(RECENT, "[]")), np.int64)
            self._check_origin(checkpoint["cfg"].task)
        self.needs_anchor = training_options.is_cooling(root)
        require(
            checkpoint or not self.needs_anchor,
            "sequence_cooling cools a trained model; name it with --finetune-from-model",
        )
        self.record.discriminator = training_options.discriminator_spec(
            root, self.record.discriminator, self.has_source
        )
        model = super().build_model(root.model, from_checkpoint=bool(checkpoint))
        is_frozen = is_adversarial and root.criterion.gcn_freeze_generator
        for parameter in model.parameters():
            if not is_adversarial if is_discriminators(parameter) else is_frozen:
                parameter.requires_grad_(False)
        if is_adversarial:
            self.schedule = Schedule.of(root.criterion)
            default_lr = model.discriminator.body.discriminator_lr
            training_options.give_discriminator_its_optimizer(root, default_lr)
        self._is_adversarial = is_adversarial
        return model

    # The data

    def load_dataset(
        self, split: str, combine: bool = False, task_cfg: Any = None, **options: Any
    ) -> None:
        is_generating = task_cfg is not None and "epoch" not in options  # only fairseq-generate
        flags = self.root.generation
        if is_generating and not (self.has_source or flags.prefix_size or flags.score_reference):
            count = DEFAULT_SAMPLES if self.cfg.num_samples is None else self.cfg.num_samples
            require(0 < count <= MAX_SAMPLES, f"--num-samples must be from 1 to {MAX_SAMPLES:,}")
            self.datasets[split] = self.blank_dataset(count)
        else:
            require(
                not is_generating or self.cfg.num_samples is None,
                f"--num-samples: there is an output for each row of '{split}'; --nbest gives more",
            )
            needs_target = not is_generating or flags.prefix_size or flags.score_reference
            self.datasets[split] = self._read_split(split, combine, needs_target)
        if is_generating:
            self._generation = self.datasets[split]

    def _read_split(self, split: str, combine: bool, needs_target: bool) -> TextDataset:
        sources = self._read_side(split, 0, combine, is_needed=True) if self.has_source else None
        targets = self._read_side(split, 1, combine, needs_target)
        if not (self.is_training and split == self.root.dataset.train_subset):
            return self.text_dataset(sources, targets, Order.BY_LENGTH)
        # Real rows of one length beside samples of all lengths would make the gradient noisy.
        is_mixed = (self._is_adversarial or self.needs_anchor) and not self.has_source
        dataset = self.text_dataset(
            sources, targets, Order.SHUFFLED if is_mixed else Order.SHUFFLED_BY_LENGTH
        )
        assert targets is not None
        dataset.ids = np.flatnonzero(targets.full_sizes <= targets.limit)
        require(len(dataset.ids), f"every target is longer than {targets.limit} tokens")
        return dataset

    def _read_side(self, split: str, side: int, combine: bool, is_needed: bool) -> Side | None:
        prefix, limit = self.folder.prefix(split, side), self.positions[side]
        dictionary = self.dictionary if side else self.src_dict
        rows = data_utils.load_indexed_dataset(str(prefix), dictionary, combine=combine)
        if rows is None:
            require(not is_needed, f"{prefix}.bin is missing")
            return None
        if getattr(rows, "supports_prefetch", False):
            rows.prefetch(range(len(rows)))
        if long := int((rows.sizes > limit).sum()):
            logger.warning(
                f"{prefix}: {long} rows are over {limit} tokens (train targets: left out; else cut)"
            )
        return Side(rows, np.asarray(rows.sizes), limit)

    def real_text(self) -> TextDataset:
        """The training split; for fairseq-validate, the one that it has loaded."""
        splits = self.datasets
        return splits.get(self.root.dataset.train_subset) or next(iter(splits.values()))

    def real_rows(self, ids: list[int], like: Tensor) -> dict[str, Any]:
        return self.real_text().batch(ids, like.device)

    def longest_target(self) -> int:
        """Samples drawn in training may be as long as the longest real text, without its EOS."""
        return max(1, self.real_text().longest_target - 1)

    def updates_an_epoch(self) -> int:
        """Under `--max-tokens`, an estimate."""
        dataset, options = self.real_text(), self.root.dataset
        batches = max(
            len(dataset.ids) / (options.batch_size or math.inf),
            dataset.sizes[dataset.ids].sum() / (options.max_tokens or math.inf),
        )
        return math.ceil(batches / workers.world_size() / self.root.optimization.update_freq[0])

    def get_batch_iterator(self, dataset: TextDataset, **options: Any) -> Any:
        if self._generation is not None and dataset is self._generation:
            # A shard is a run of neighbours, so that the shards' files, joined, are in order.
            shards, shard = options.pop("num_shards"), options.pop("shard_id")
            require(shards <= len(dataset), f"{len(dataset)} rows cannot fill {shards} shards")
            dataset.ids = np.array_split(np.arange(len(dataset)), shards)[shard]
            self._open_output(f".{shard}" if shards > 1 else "", len(dataset.ids))
        # Rows are ready in memory: a loader process would only take a core from the model.
        return super().get_batch_iterator(
            dataset, **{**options, "num_workers": 0, "data_buffer_size": 0}
        )

    def eval_lm_dataloader(
        self, dataset: Any, batch_size: int | None, context_window: int, **options: Any
    ) -> Any:
        require(not context_window, "--context-window: each line is a sequence of its own")
        return self.get_batch_iterator(dataset, max_sentences=batch_size, **options).next_epoch_itr(
            False
        )

    # Training

    def begin_training(self, trainer: Any) -> None:
        if self._selection:
            self._selection.begin_training(trainer)

    def generator_learns(self, model: Any) -> bool:
        return self.schedule.generator_learns(int(model.discriminator.updates))

    def optimizer_step(self, optimizer: Any, model: Any, update_num: int) -> None:
        if not self._is_adversarial:
            optimizer.step()
            return
        if not self.generator_learns(model):  # a zero gradient would still count as a step
            for parameter in optimizer.param_groups[0]["params"]:
                parameter.grad = None
        scale = optimizer.scaler.get_scale() if isinstance(optimizer, AMPOptimizer) else 0
        optimizer.step()
        if scale and optimizer.scaler.get_scale() < scale:  # it overflowed, and skipped the step
            return
        model.discriminator.updates += 1
        if model.discriminator.updates == self.schedule.warmup and self._selection:
            self._selection.end_warmup()

    def begin_valid_epoch(self, epoch: int, model: Any) -> None:
        if self._selection:
            self._selection.judge(model)

    def valid_step(self, sample: Any, model: Any, criterion: Any) -> tuple[Any, ...]:
        loss, size, log = super().valid_step(sample, model, criterion)
        return loss, size, {**log, "is_validation": 1}

    def reduce_metrics(self, logs: list[dict[str, Any]], criterion: Any) -> None:
        super().reduce_metrics(logs, criterion)
        if self._selection and "is_validation" in logs[0]:
            for name, value in self._selection.scores.items():
                metrics.log_scalar(name, value, weight=0)

    def post_validate(self, model: Any, stats: dict[str, Any], _: Any) -> None:
        if stats.get("disc_accuracy", 1) < CHANCE_ACCURACY:
            logger.warning(
                f"the discriminator is no better than chance on held-out text "
                f"({stats['disc_accuracy']:.1%}), so it cannot guide yet; raise --disc-warmup"
            )

    # Generation

    def build_generator(self, models: list[Any], args: Any, **beam_options: Any) -> Any:
        root = self.root
        self.codec.tokenizer = encoders.build_tokenizer(root.tokenizer)
        self.codec.bpe = encoders.build_bpe(root.bpe)
        self.codec.post_process = root.common_eval.post_process
        if root.common.bf16:
            models = [model.bfloat16() for model in models]
        if self._generation is None:  # fairseq-interactive
            require(
                self.cfg.num_samples is None, "--num-samples: use --nbest with fairseq-interactive"
            )
            self._open_output("", None)
        if args.score_reference:
            return super().build_generator(models, args)
        return self.search_generator(models, self.cfg, args, **beam_options)

    def _open_output(self, suffix: str, expected: int | None) -> None:
        if self.cfg.output_file:
            self._output = OutputFile(Path(self.cfg.output_file + suffix), expected)

    def build_bpe(self, args: Any) -> Any:
        tokenizer = self.record.target.tokenizer
        if tokenizer.kind == "presplit":
            return super().build_bpe(args)
        require(args is None, "--bpe: this data folder has its own tokenizer")
        return TokenizerAsBpe(tokenizer)

    def build_dataset_for_inference(
        self, src_tokens: Any, src_lengths: Any, constraints: Any = None
    ) -> Any:
        dataset = self.input_dataset(src_tokens)
        dataset.constraints = constraints
        return dataset

    def inference_step(self, generator: Any, models: Any, sample: Any, **options: Any) -> Any:
        results = super().inference_step(generator, models, sample, **options)
        if self._output:
            lines = [self.codec.decode(hypotheses[0]["tokens"].tolist()) for hypotheses in results]
            self._output.add(sample["id"].tolist() if "id" in sample else None, lines)
        return results
