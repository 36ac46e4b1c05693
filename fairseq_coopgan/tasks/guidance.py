"""What guides a search: the checkpoint's discriminator, a user's function, or nothing."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from fairseq_coopgan.decoding.rerank import Verdicts
from fairseq_coopgan.decoding.stepper import ConstantDiscriminator, Prompts, Stepper
from fairseq_coopgan.decoding.text_guide import Guide, TextGuide
from fairseq_coopgan.errors import require
from fairseq_coopgan.models.access import trained_discriminator
from fairseq_coopgan.models.discriminator import CausalDiscriminator
from fairseq_coopgan.models.network import Network
from fairseq_coopgan.tasks.search_options import SearchOptions


class Guidance:
    def __init__(
        self,
        model: Any,
        options: SearchOptions,
        guide: Guide | None,
        decode: Callable[[Sequence[int]], str],
    ) -> None:
        require(
            guide is None or options.is_guided,
            "a guide needs search='mcts', 'smc' or 'das', or 'rerank' by 'discriminator' or 'ebm'",
        )
        self._guide, self._decode = guide, decode
        self._discriminator: Any = None
        if options.is_guided and not options.constant_discriminator and guide is None:
            self._discriminator = trained_discriminator(model)
            require(
                options.name == "rerank" or self.cached_networks(),
                f"--search {options.name} needs a discriminator of prefixes, and this one "
                "(--disc-arch conv) judges whole texts; use --search rerank",
            )

    def cached_networks(self) -> list[Network]:
        is_causal = isinstance(self._discriminator, CausalDiscriminator)
        return [self._discriminator.body] if is_causal else []

    def stepper(self, source: Tensor | None, prompts: Prompts) -> Stepper:
        if self._guide is not None:
            return TextGuide(self._guide, self._decode, prompts)
        if self._discriminator is None:
            return ConstantDiscriminator()
        return self._discriminator.stepper(self._discriminator.body.encode(source), prompts)

    def verdicts(self, source: Tensor | None, prompts: Prompts) -> Verdicts:
        if self._guide is not None:
            return TextGuide(self._guide, self._decode, prompts).verdicts
        if (discriminator := self._discriminator) is None:
            return lambda inputs, _: torch.zeros(len(inputs))
        encoded = discriminator.body.encode(source)
        return lambda inputs, tokens: discriminator.verdicts(encoded, inputs, tokens, prompts)
