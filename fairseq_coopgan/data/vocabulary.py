"""Symbols with their ids and their tokenizer: all that turns text into ids and back."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fairseq_coopgan.data.text import tidy
from fairseq_coopgan.data.tokenizers import TOKENIZERS, Tokenizer


@dataclass
class Vocabulary:
    symbols: list[str]
    tokenizer: Tokenizer
    bos: int = 0
    pad: int = 1
    eos: int = 2
    unk: int = 3
    fixed_length: int | None = None  # every target has this many tokens, none of them special

    def __len__(self) -> int:
        return len(self.symbols)

    @functools.cached_property
    def ids(self) -> dict[str, int]:
        return {symbol: i for i, symbol in enumerate(self.symbols)}

    @functools.cached_property
    def never_generated(self) -> list[int]:
        """Padding, fairseq's filler symbols, and `<s>` unless texts start with it, as BART's do."""
        unused = {i for i, symbol in enumerate(self.symbols) if symbol.startswith("madeupword0")}
        unused |= {self.unk} - {self.eos} if self.fixed_length else set()
        return sorted((unused | {self.pad, self.bos}) - set(self.encode([""])[0]))

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """The ids of each text, ending in EOS."""
        rows = self.tokenizer.split([tidy(text) for text in texts])
        return [[*(self.ids.get(symbol, self.unk) for symbol in row), self.eos] for row in rows]

    def spoken(self, ids: Sequence[int]) -> list[str]:
        silent = (self.bos, self.pad, self.eos)
        return [self.symbols[i] for i in ids if i not in silent]

    def decode(self, ids: Sequence[int]) -> str:
        return tidy(self.tokenizer.join(self.spoken(ids)))

    def to_json(self) -> dict[str, Any]:
        return {
            "symbols": self.symbols,
            "tokenizer": {"kind": self.tokenizer.kind, "model": self.tokenizer.model},
            "specials": {"bos": self.bos, "pad": self.pad, "eos": self.eos, "unk": self.unk},
            "fixed_length": self.fixed_length,
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Vocabulary":
        tokenizer = TOKENIZERS[saved["tokenizer"]["kind"]](saved["tokenizer"]["model"])
        length = saved.get("fixed_length")  # since format 2
        return cls(saved["symbols"], tokenizer, **saved["specials"], fixed_length=length)
