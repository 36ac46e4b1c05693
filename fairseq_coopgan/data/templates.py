"""Templates such as `answer: {answer} context: {context}`, filled from a record."""

import itertools
import string
from typing import Any

from fairseq_coopgan.data.records import Record
from fairseq_coopgan.data.text import tidy
from fairseq_coopgan.errors import UserError, require


class MissingFieldError(UserError):
    pass


class Template:
    """`{a.b.0}` reaches into nested JSON and `{{` is a brace. Values are never interpreted."""

    def __init__(self, pattern: str) -> None:
        try:
            parts = list(string.Formatter().parse(pattern))
        except ValueError as error:
            raise UserError(f"template {pattern!r}: {error}") from None
        self.parts = [(text, f"{name}:{spec}" if spec else name) for text, name, spec, _ in parts]
        self.names = {name for _, name in self.parts if name is not None}
        require(self.names, f"template {pattern!r} names no field; write it as '{{{pattern}}}'")

    def fill(self, record: Record) -> list[str]:
        """One text, or one for each item where a field holds a list."""
        choices = [
            [text] if name is None else [text + value for value in _values(record, name)]
            for text, name in self.parts
        ]
        return [tidy("".join(parts)) for parts in itertools.product(*choices)]


def _values(record: Record, name: str) -> list[str]:
    value = _child(record.fields, name)
    if value is None:
        value = record.fields
        for key in name.split("."):
            value = _child(value, key)
    if value is None:
        present = ", ".join(key for key, item in record.fields.items() if item is not None)
        raise MissingFieldError(f"{record.where}: no field {name!r}; it has: {present}")
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str | int | float) for item in items):
        raise UserError(f"{record.where}: {name!r} is not text; name a part, as {{{name}.text}}")
    texts = [str(item) for item in items]
    try:
        "".join(texts).encode()
    except UnicodeEncodeError:
        raise UserError(f"{record.where}: {name!r} holds half of a surrogate pair") from None
    return texts


def _child(value: Any, key: str) -> Any:
    if isinstance(value, list):
        if key.isdecimal():
            return value[int(key)] if int(key) < len(value) else None
        return [_child(item, key) for item in value]
    if not isinstance(value, dict):
        return None
    if key in value:
        return value[key]
    return next((item for name, item in value.items() if name.casefold() == key.casefold()), None)
