"""The sequence generator that fairseq's commands, validation and `load` all call."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from fairseq.tasks import FairseqTask
from torch import Tensor

from fairseq_coopgan.decoding.mcts import mcts
from fairseq_coopgan.decoding.noise import keys_for, uniforms
from fairseq_coopgan.decoding.sampling import Decoded, sample
from fairseq_coopgan.decoding.stepper import ConstantDiscriminator, Ints, Prompts, Stepper
from fairseq_coopgan.decoding.text_guide import Guide, TextGuide
from fairseq_coopgan.errors import require
from fairseq_coopgan.models.access import (
    evaluating,
    find_generator,
    generator_of,
    trained_discriminator,
)
from fairseq_coopgan.models.network import padded_on
from fairseq_coopgan.tasks.budget import inputs_at_once
from fairseq_coopgan.tasks.search_options import SearchOptions

Hypotheses = list[dict[str, Any]]  # of one input, best first


class Inputs(NamedTuple):
    ids: Ints  # [I] what seeds each input's randomness
    source: Tensor | None  # [I, L], padded on the left
    prompts: Tensor  # [I, P], padded on the right; an EOS in one ends the output there
    constraints: Tensor | None = None

    @property
    def are_alike(self) -> bool:
        """Only their randomness tells them apart."""
        return self.source is None and not self.prompts.numel() and self.constraints is None

    def part(self, rows: Ints, pad: int) -> "Inputs":
        source = None if self.source is None else self.source[rows]
        if source is not None:
            source = source[:, -int((source != pad).sum(1).max()) :]
        prompts = self.prompts[rows][:, : int((self.prompts[rows] != pad).sum(1).max())]
        return Inputs(
            self.ids[rows],
            source,
            prompts,
            None if self.constraints is None else self.constraints[rows],
        )


class SearchGenerator:
    def __init__(
        self,
        task: Any,
        models: list[Any],
        options: SearchOptions,
        guide: Guide | None = None,
        **beam_options: Any,
    ) -> None:
        self._task, self._models, self._options, self._guide = task, models, options, guide
        self.pad, self.eos = task.target_dictionary.pad(), task.target_dictionary.eos()
        self._next_id, self._beam, self._discriminator = 0, None, None
        require(guide is None or options.name == "mcts", "a guide needs search='mcts'")
        if options.name == "beam":
            with evaluating(models[0]):  # fairseq's generator switches training mode off
                self._beam = FairseqTask.build_generator(
                    task, models, options.flags, **beam_options
                )
            return
        require(len(models) == 1, f"--search {options.name} takes one checkpoint, not an ensemble")
        generator_of(models[0])
        if options.name == "mcts" and not options.constant_discriminator and guide is None:
            self._discriminator = trained_discriminator(models[0])

    def generate(
        self,
        models: Any,
        sample: dict[str, Any],
        prefix_tokens: Any = None,
        constraints: Any = None,
    ) -> list[Hypotheses]:
        inputs = self._inputs(sample, prefix_tokens, constraints)
        prompt_lengths = (inputs.prompts != self.pad).sum(1).cpu().numpy()
        require(
            not (prompt_lengths >= np.maximum(self._max_lengths(inputs), 1)).any(),
            f"a prompt of {prompt_lengths.max()} tokens leaves no room to go on; "
            f"raise --max-len-b, up to this model's {self._task.positions.target - 1}",
        )
        search = self._run_beam if self._beam else self._run_steppers
        # Longest source first: less padding, and fairseq's LSTM encoder insists on it.
        order = np.argsort(-self._source_lengths(inputs), kind="stable")
        results: list[Any] = [None] * len(order)
        with evaluating(self._models[0]):
            parts = math.ceil(len(order) / self._inputs_at_once(inputs))
            for rows in np.array_split(order, parts):
                for row, hypotheses in zip(rows, search(inputs.part(rows, self.pad)), strict=True):
                    results[row] = hypotheses
        return results

    def _inputs(self, sample: dict[str, Any], prefix: Tensor | None, constraints: Any) -> Inputs:
        tokens = sample["net_input"]["src_tokens"]
        if "id" in sample:
            ids = sample["id"].cpu().numpy()
        else:  # fairseq-interactive
            ids, self._next_id = self._next_id + np.arange(len(tokens)), self._next_id + len(tokens)
        if not self._task.has_source and sample.get("target") is None:
            prefix = padded_on("right", tokens.masked_fill(tokens == self.eos, self.pad), self.pad)
        source = tokens if self._task.has_source else None
        return Inputs(ids, source, tokens[:, :0] if prefix is None else prefix, constraints)

    def _source_lengths(self, inputs: Inputs) -> Ints:
        if inputs.source is None:
            return np.zeros_like(inputs.ids)
        return (inputs.source != self.pad).sum(1).cpu().numpy()

    def _max_lengths(self, inputs: Inputs) -> Ints:
        """Prompts included, as in fairseq. D reads one position more than the generator."""
        flags = self._options.flags
        asked = (flags.max_len_a * self._source_lengths(inputs) + flags.max_len_b).astype(np.int64)
        return np.minimum(asked, self._task.positions.target - 1)

    def _inputs_at_once(self, inputs: Inputs) -> int:
        networks = [find_generator(self._models[0]), getattr(self._discriminator, "body", None)]
        longest = int(self._source_lengths(inputs).max()), int(self._max_lengths(inputs).max()) + 1
        symbols = len(self._task.record.target)
        return inputs_at_once(self._options, list(filter(None, networks)), symbols, *longest)

    def _run_beam(self, inputs: Inputs) -> list[Hypotheses]:
        assert self._beam is not None
        source = inputs.source
        if inputs.are_alike and len(inputs.ids) > 1:
            [first] = self._run_beam(inputs.part(np.arange(1), self.pad))
            # fairseq-generate changes the scores in place.
            return [
                [{**h, "positional_scores": h["positional_scores"].clone()} for h in first]
                for _ in inputs.ids
            ]
        if source is None:
            source = inputs.prompts.new_full((len(inputs.ids), 1), self.eos)
        given = {"src_tokens": source, "src_lengths": (source != self.pad).sum(1)}
        prefix = inputs.prompts if inputs.prompts.numel() else None
        return self._beam.generate(
            self._models, {"net_input": given}, prefix_tokens=prefix, constraints=inputs.constraints
        )

    def _run_steppers(self, inputs: Inputs) -> list[Hypotheses]:
        options, flags, prompts = self._options, self._options.flags, inputs.prompts.cpu().numpy()
        lengths = ((prompts != self.pad) & (prompts != self.eos)).sum(axis=1)
        limits = np.maximum(self._max_lengths(inputs) - lengths, 0) * ~(prompts == self.eos).any(
            axis=1
        )
        rules = self._task.rules(limits, flags.min_len, flags.temperature, flags.unkpen)
        # Rows that are alike share one root.
        rows = (np.arange(len(inputs.ids)) * (not inputs.are_alike)).repeat(flags.nbest)
        keys = keys_for(options.seed, inputs.ids[:, None], np.arange(flags.nbest)).flatten()
        noise = uniforms(keys, rules.width)

        given = [prompt[:length] for prompt, length in zip(prompts, lengths, strict=True)]
        starts = given if lengths.any() else None
        network = generator_of(self._models[0])
        generator = network.stepper(network.encode(inputs.source), starts)
        if options.name == "sample":
            decoded = sample(generator, rules, rows, noise, options.nucleus)
        else:
            decoded = mcts(
                generator, self._guiding(inputs.source, starts), rules, rows, noise, options.mcts
            )
        flat = self._hypotheses(decoded, [given[row] for row in rows])
        groups = (flat[start : start + flags.nbest] for start in range(0, len(flat), flags.nbest))
        return [sorted(group, key=lambda hypothesis: -hypothesis["score"]) for group in groups]

    def _guiding(self, source: Tensor | None, prompts: Prompts) -> Stepper:
        if self._guide is not None:
            return TextGuide(self._guide, self._task.codec.decode, prompts)
        if self._discriminator is None:
            return ConstantDiscriminator()
        return self._discriminator.stepper(self._discriminator.body.encode(source), prompts)

    def _hypotheses(self, decoded: Decoded, prompts: list[Ints]) -> Hypotheses:
        """A prompt's tokens are given, so their log p is 0."""
        lengths = (decoded.tokens != self.pad).sum(axis=1)
        scores = decoded.log_p.sum(axis=1) / (1 if self._options.flags.unnormalized else lengths)
        rows = zip(prompts, decoded.tokens, decoded.log_p, lengths, scores.tolist(), strict=True)
        return [
            {
                "tokens": torch.from_numpy(np.concatenate([prompt, tokens[:length]])),
                "positional_scores": torch.from_numpy(np.concatenate([0 * prompt, log_p[:length]])),
                "score": score,
                "alignment": None,
            }
            for prompt, tokens, log_p, length, score in rows
        ]
