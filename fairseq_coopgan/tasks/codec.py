"""Text to ids and back, with fairseq's `--tokenizer`, `--bpe` and `--remove-bpe` if given."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fairseq.data import data_utils

from fairseq_coopgan.data.text import tidy
from fairseq_coopgan.data.vocabulary import Vocabulary


@dataclass
class Codec:
    source: Vocabulary | None
    target: Vocabulary
    tokenizer: Any = None
    bpe: Any = None
    post_process: str | None = None

    def encode(self, texts: Sequence[str], is_source: bool) -> list[list[int]]:
        for stage in filter(None, (self.tokenizer, self.bpe)):
            texts = [stage.encode(text) for text in texts]
        return (self.source if is_source and self.source else self.target).encode(texts)

    def decode(self, ids: Sequence[int]) -> str:
        if self.bpe or self.post_process:
            text = data_utils.post_process(" ".join(self.target.spoken(ids)), self.post_process)
        else:
            text = self.target.decode(ids)
        for stage in filter(None, (self.bpe, self.tokenizer)):
            text = stage.decode(text)
        return tidy(text)
