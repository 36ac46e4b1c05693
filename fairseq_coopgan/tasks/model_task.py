"""The part of the task that needs no data folder: building a model and decoding with it."""

from typing import Any, NamedTuple

import numpy as np
import torch
from fairseq.tasks import FairseqTask

from fairseq_coopgan.decoding.rules import Rules
from fairseq_coopgan.decoding.stepper import Ints
from fairseq_coopgan.errors import require
from fairseq_coopgan.models.access import discriminator_of
from fairseq_coopgan.models.architectures import NetworkModel
from fairseq_coopgan.models.fast_linear import use_fast_linear
from fairseq_coopgan.models.fixed_length import fix_length
from fairseq_coopgan.models.hf import hub_network
from fairseq_coopgan.models.hf_base import HubNetwork
from fairseq_coopgan.tasks.assembly import assemble
from fairseq_coopgan.tasks.codec import Codec
from fairseq_coopgan.tasks.config import CoopganConfig
from fairseq_coopgan.tasks.dataset import Order, Side, TextDataset
from fairseq_coopgan.tasks.dictionary import VocabularyDictionary
from fairseq_coopgan.tasks.generator import SearchGenerator
from fairseq_coopgan.tasks.record import Record
from fairseq_coopgan.tasks.search_options import SearchOptions

BIG_MODEL = 10**9


class Positions(NamedTuple):
    """The most tokens that a row may have, with its EOS."""

    source: int
    target: int


class ModelTask(FairseqTask):
    is_training = needs_anchor = False

    def __init__(self, cfg: CoopganConfig, record: Record) -> None:
        super().__init__(cfg)
        self.record, self.has_source = record, record.source is not None
        self.codec = Codec(record.source, record.target)
        self.dictionary = VocabularyDictionary(record.target)
        self.src_dict = (
            self.dictionary
            if record.source is record.target
            else record.source and VocabularyDictionary(record.source)
        )
        self.positions = Positions(cfg.max_source_positions, cfg.max_target_positions)

    @property
    def source_dictionary(self) -> VocabularyDictionary:
        """fairseq's language models and prompts use it too."""
        return self.src_dict or self.dictionary

    @property
    def target_dictionary(self) -> VocabularyDictionary:
        return self.dictionary

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> Any:
        model = assemble(self, cfg, from_checkpoint)
        use_fast_linear(model, is_frozen=not self.is_training)
        source, target = np.broadcast_to(model.max_positions() or self.positions, 2)
        if (discriminator := discriminator_of(model)) is not None:
            own = getattr(discriminator.body, "positions", max(source, target))
            source, target = min(source, own), min(target, own) - 1  # D reads EOS too
        self.positions = Positions(
            *np.minimum(self.positions, (source, target)).astype(int).tolist()
        )
        if length := self.record.target.fixed_length:
            require(
                length < self.positions.target,
                f"the data's fixed length, {length}, is past this model's "
                f"{self.positions.target - 1} tokens; see --max-target-positions",
            )
            fix_length(model, self.record.target)
        return model

    def pretrained_network(self, name: str, saves_memory: bool = False) -> HubNetwork:
        network = hub_network(name, self.record.target, self.has_source, self.record.blueprints)
        if saves_memory or network.model.num_parameters() > BIG_MODEL:
            network.model.gradient_checkpointing_enable({"use_reentrant": False})
        return network

    def rules(
        self, max_lengths: Ints, min_length: int = 1, temperature: float = 1, unk_penalty: float = 0
    ) -> Rules:
        symbols = self.record.target
        penalties = (
            ((symbols.unk, unk_penalty),) if unk_penalty and symbols.unk != symbols.pad else ()
        )
        banned = tuple(symbols.never_generated)
        return Rules(
            symbols.eos,
            symbols.pad,
            len(symbols),
            banned,
            max_lengths,
            min_length,
            temperature,
            penalties,
            is_fixed_length=bool(symbols.fixed_length),
        )

    def rules_of_real_text(self) -> Rules | None:
        """Real text is scored by the network as it is, unless its length is fixed."""
        length = self.record.target.fixed_length
        return self.rules(np.array([length])) if length else None

    def search_generator(
        self, models: list[Any], cfg: Any, flags: Any, **extras: Any
    ) -> SearchGenerator:
        is_stock = not isinstance(models[0], NetworkModel)
        options = SearchOptions.of(cfg, flags, self.has_source, is_stock)
        if length := self.record.target.fixed_length:
            options = options.at_length(length)
        return SearchGenerator(self, models, options, **extras)

    def input_dataset(self, rows: Any) -> TextDataset:
        """Sources, or prompts if the task has no source."""
        limit = self.positions.source if self.has_source else self.positions.target
        return self.text_dataset(Side.of(rows, limit), None, Order.GIVEN)

    def blank_dataset(self, count: int) -> TextDataset:
        rows = [torch.tensor([self.dictionary.eos()])] * count
        return self.text_dataset(Side(rows, np.ones(count), 1), None, Order.GIVEN)

    def text_dataset(self, sources: Side | None, targets: Side | None, order: Order) -> TextDataset:
        return TextDataset(sources, targets, self.dictionary.pad(), self.dictionary.eos(), order)
