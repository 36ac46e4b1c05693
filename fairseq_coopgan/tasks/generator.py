"""The sequence generator that fairseq's commands, validation and `load` all call."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from fairseq.tasks import FairseqTask
from torch import Tensor

from fairseq_coopgan.decoding.das import das
from fairseq_coopgan.decoding.mcts import mcts
from fairseq_coopgan.decoding.noise import keys_for
from fairseq_coopgan.decoding.proposals import Request
from fairseq_coopgan.decoding.rerank import rerank
from fairseq_coopgan.decoding.sampling import Decoded, sample
from fairseq_coopgan.decoding.smc import one_each, smc
from fairseq_coopgan.decoding.stepper import Floats, Ints, Prompts, Stepper
from fairseq_coopgan.decoding.text_guide import Guide
from fairseq_coopgan.errors import require
from fairseq_coopgan.models.access import (
    evaluating,
    find_generator,
    generator_of,
)
from fairseq_coopgan.models.network import padded_on
from fairseq_coopgan.tasks.budget import inputs_at_once
from fairseq_coopgan.tasks.guidance import Guidance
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
        self._task, self._models, self._options = task, models, options
        self.pad, self.eos = task.target_dictionary.pad(), task.target_dictionary.eos()
        self._next_id, self._beam = 0, None
        self._guidance = Guidance(models[0], options, guide, task.codec.decode)
        if options.name == "beam":
            with evaluating(models[0]):  # fairseq's generator switches training mode off
                self._beam = FairseqTask.build_generator(
                    task, models, options.flags, **beam_options
                )
            return
        require(len(models) == 1, f"--search {options.name} takes one checkpoint, not an ensemble")
        generator_of(models[0])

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
        # Longest source first: less padding, and fairseq's LSTM encoder insists on it.
        order = np.argsort(-self._source_lengths(inputs), kind="stable")
        results: list[Any] = [None] * len(order)
        with evaluating(self._models[0]):
            parts = math.ceil(len(order) / self._inputs_at_once(inputs))
            for rows in np.array_split(order, parts):
                for row, hypotheses in zip(
                    rows, self._search(inputs.part(rows, self.pad)), strict=True
                ):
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
        networks = [find_generator(self._models[0]), *self._guidance.cached_networks()]
        longest = int(self._source_lengths(inputs).max()), int(self._max_lengths(inputs).max()) + 1
        symbols = len(self._task.record.target)
        return inputs_at_once(self._options, list(filter(None, networks)), symbols, *longest)

    def _search(self, inputs: Inputs) -> list[Hypotheses]:
        if self._options.is_beam and inputs.are_alike and len(inputs.ids) > 1:
            [first] = self._search(inputs.part(np.arange(1), self.pad))
            # fairseq-generate changes the scores in place.
            return [
                [{**h, "positional_scores": h["positional_scores"].clone()} for h in first]
                for _ in inputs.ids
            ]
        return self._run_beam(inputs) if self._beam else self._run_steppers(inputs)

    def _run_beam(self, inputs: Inputs) -> list[Hypotheses]:
        assert self._beam is not None
        source = inputs.source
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
        given = [prompt[:length] for prompt, length in zip(prompts, lengths, strict=True)]
        starts = given if lengths.any() else None
        network = generator_of(self._models[0])
        generator = network.stepper(network.encode(inputs.source), starts)
        rows = np.arange(len(inputs.ids))
        if options.name == "das":
            guide = self._guidance.stepper(inputs.source, starts)
            found = zip(given, das(generator, guide, rules, rows, options.das), strict=True)
            return [[_hypothesis(prompt, *text) for text in texts] for prompt, texts in found]

        rows = (rows * (not inputs.are_alike)).repeat(flags.nbest)  # those alike share one root
        keys = keys_for(options.seed, inputs.ids[:, None], np.arange(flags.nbest)).flatten()
        decoded = self._draw(generator, Request(rules, rows, keys), inputs.source, starts)
        sizes = (decoded.tokens != self.pad).sum(axis=1)
        scores = (decoded.log_p.sum(axis=1) / (1 if flags.unnormalized else sizes)).tolist()
        flat = [
            _hypothesis(given[row], tokens[:size], log_p[:size], score)
            for row, tokens, log_p, size, score in zip(
                rows, *decoded[:2], sizes, scores, strict=True
            )
        ]
        groups = (flat[start : start + flags.nbest] for start in range(0, len(flat), flags.nbest))
        return [sorted(group, key=lambda hypothesis: -hypothesis["score"]) for group in groups]

    def _draw(
        self, generator: Stepper, request: Request, source: Tensor | None, prompts: Prompts
    ) -> Decoded:
        """One output for each row."""
        options, job, keys = self._options, (request.rules, request.inputs), request.keys
        if options.name == "sample":
            return sample(generator, *job, request.noise(), [options.nucleus.truncate])
        if options.name == "rerank":
            verdicts = self._guidance.verdicts(source, prompts)
            return rerank(generator, verdicts, *job, keys, options.rerank, options.nucleus.truncate)
        guide = self._guidance.stepper(source, prompts)
        if options.name == "smc":
            return one_each(smc(generator, guide, *job, keys, options.smc), keys)
        return mcts(generator, guide, *job, request.noise(), options.mcts)


def _hypothesis(prompt: Ints, tokens: Ints, log_p: Floats, score: float) -> dict[str, Any]:
    """A prompt's tokens are given, so their log p is 0."""
    return {
        "tokens": torch.from_numpy(np.concatenate([prompt, tokens])),
        "positional_scores": torch.from_numpy(np.concatenate([0 * prompt, log_p])),
        "score": score,
        "alignment": None,
    }
