"""A vocabulary in the two shapes that fairseq's commands expect."""

from typing import Any

import torch
from fairseq.data import Dictionary

from fairseq_coopgan.data.text import tidy
from fairseq_coopgan.data.tokenizers import Tokenizer
from fairseq_coopgan.data.vocabulary import Vocabulary


class VocabularyDictionary(Dictionary):
    """Unlike fairseq's own, it may have the special symbols at any ids."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.symbols, self.indices = list(vocabulary.symbols), dict(vocabulary.ids)
        self.count = [1] * len(vocabulary)
        for name in ("bos", "pad", "eos", "unk"):
            setattr(self, f"{name}_index", getattr(vocabulary, name))
            setattr(self, f"{name}_word", vocabulary.symbols[getattr(vocabulary, name)])

    def string(self, tensor: Any, *args: Any, **options: Any) -> str:
        is_row = torch.is_tensor(tensor) and tensor.dim() == 1  # a list is ten times faster to walk
        return super().string(tensor.tolist() if is_row else tensor, *args, **options)


class TokenizerAsBpe:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer

    def encode(self, text: str) -> str:
        return " ".join(next(iter(self._tokenizer.split([tidy(text)]))))

    def decode(self, symbols: str) -> str:
        return tidy(self._tokenizer.join(symbols.split()))
