"""Reversible ways to split tidy text into symbols that hold no white space."""

import base64
import functools
import io
import json
import re
from collections.abc import Iterable, Sequence
from typing import ClassVar

import regex

from fairseq_coopgan.errors import UserError

SPECIALS = ("<s>", "<pad>", "</s>", "<unk>")  # in the order of fairseq's ids
WORD_OR_MARK = regex.compile(r"\w+|\S")


class Tokenizer:
    """`kind` and `model` are all that has to be saved."""

    kind: ClassVar[str]

    def __init__(self, model: str = "") -> None:
        self.model = model

    def split(self, texts: Sequence[str]) -> Iterable[list[str]]:
        raise NotImplementedError

    def join(self, symbols: Sequence[str]) -> str:
        raise NotImplementedError


class SpaceTokenizer(Tokenizer):
    """A word that looks like a special symbol gains a backslash, and so stays a word."""

    kind = "space"
    _special = re.compile(rf"(?<!\S)(?=\\*(?:{'|'.join(SPECIALS)})(?!\S))")
    _escaped = re.compile(rf"(?<!\S)\\(?=\\*(?:{'|'.join(SPECIALS)})(?!\S))")

    def split(self, texts: Sequence[str]) -> Iterable[list[str]]:
        return ((self._special.sub(r"\\", t) if "<" in t else t).split() for t in texts)

    def join(self, symbols: Sequence[str]) -> str:
        return self._escaped.sub("", " ".join(symbols))


class WordTokenizer(Tokenizer):
    """Splits punctuation off. `##.` touched what came before it, and `(@@` what came after."""

    kind = "word"
    _marked = re.compile(r"(##)?(.)(@@)?")

    def split(self, texts: Sequence[str]) -> Iterable[list[str]]:
        pieces = functools.cache(self._pieces)
        return ([piece for word in text.split() for piece in pieces(word)] for text in texts)

    @staticmethod
    def _pieces(word: str) -> list[str]:
        pieces = WORD_OR_MARK.findall(word)
        is_word = [bool(regex.match(r"\w", piece)) for piece in pieces] + [False]
        return [
            piece if is_word[i] else "##" * (i > 0) + piece + "@@" * is_word[i + 1]
            for i, piece in enumerate(pieces)
        ]

    def join(self, symbols: Sequence[str]) -> str:
        text, after = "", ""
        for symbol in symbols:
            match = self._marked.fullmatch(symbol)
            left, body, right = match.groups() if match else (None, symbol, None)
            text += body if left else after + body
            after = "" if right else " "
        return text


class CharTokenizer(Tokenizer):
    kind = "char"
    _space = "<space>"

    def split(self, texts: Sequence[str]) -> Iterable[list[str]]:
        return ([self._space if char == " " else char for char in text] for text in texts)

    def join(self, symbols: Sequence[str]) -> str:
        return "".join(" " if symbol == self._space else symbol for symbol in symbols)


class SentencePieceTokenizer(Tokenizer):
    kind = "spm"
    MAX_TRAINING_LINES = 200_000

    def __init__(self, model: str) -> None:
        import sentencepiece

        super().__init__(model)
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=base64.b64decode(model))

    @classmethod
    def train(cls, texts: Sequence[str], size: int) -> "SentencePieceTokenizer":
        import sentencepiece

        model = io.BytesIO()
        try:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(texts[:: len(texts) // cls.MAX_TRAINING_LINES + 1]),
                model_writer=model,
                vocab_size=size,
                hard_vocab_limit=False,
                character_coverage=1.0,
                normalization_rule_name="identity",
                max_sentence_length=1 << 16,
                minloglevel=2,
            )
        except RuntimeError as error:
            reason = str(error).rpartition("] ")[2]
            raise UserError(f"sentencepiece cannot learn --vocab-size {size}: {reason}") from None
        return cls(base64.b64encode(model.getvalue()).decode())

    def split(self, texts: Sequence[str]) -> Iterable[list[str]]:
        return self._processor.encode(list(texts), out_type=str)

    def join(self, symbols: Sequence[str]) -> str:
        return "".join(symbols).replace("▁", " ")


class HubTokenizer(Tokenizer):
    """A tokenizer of transformers. `model` is JSON; data/hub.py writes it."""

    kind = "hf"

    def __init__(self, model: str) -> None:
        import tokenizers

        super().__init__(model)
        saved = json.loads(model)
        self._prefix: list[str] = saved["prefix"]
        self._tokenizer = tokenizers.Tokenizer.from_str(json.dumps(saved["plain_text"]))

    def split(self, texts: Sequence[str]) -> Iterable[list[str]]:
        encodings = self._tokenizer.encode_batch(list(texts), add_special_tokens=False)
        return (self._prefix + encoding.tokens for encoding in encodings)

    def join(self, symbols: Sequence[str]) -> str:
        decoder = self._tokenizer.decoder
        return decoder.decode(list(symbols)) if decoder else " ".join(symbols)


class PresplitTokenizer(Tokenizer):
    """For folders of `fairseq-preprocess`: the user splits, and `model` is the subword mark."""

    kind = "presplit"

    @classmethod
    def for_symbols(cls, symbols: Sequence[str]) -> "PresplitTokenizer":
        if sum(s.startswith("▁") for s in symbols) > len(symbols) / 20:
            return cls("▁")
        return cls("@@" if any(len(s) > 2 and s.endswith("@@") for s in symbols) else "")

    def split(self, texts: Sequence[str]) -> Iterable[list[str]]:
        return SpaceTokenizer().split(texts)

    def join(self, symbols: Sequence[str]) -> str:
        if self.model == "▁":
            return "".join(symbols).replace("▁", " ")
        text = " ".join(symbols)
        return f"{text} ".replace("@@ ", "") if self.model else text


TOKENIZERS = {cls.kind: cls for cls in Tokenizer.__subclasses__()}
