"""Files of named fields: JSON Lines, JSON, SQuAD, CSV and TSV."""

import csv
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from fairseq_coopgan.data.text import format_suffix, read_text, split_lines
from fairseq_coopgan.errors import UserError, require

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
TABLE_SUFFIXES = (".csv", ".tsv")
HEADER_WITHIN_ROWS = 20


class Record(NamedTuple):
    where: str
    fields: dict[str, Any]
    answer_span: tuple[int, int] | None = None  # characters of fields["context"]; SQuAD only


def has_fields(path: Path) -> bool:
    return format_suffix(path) in JSON_SUFFIXES + TABLE_SUFFIXES


def read_records(path: Path, names: set[str]) -> Iterator[Record]:
    """`names` are the fields that must be there; a table's header is found by them."""
    text = read_text(path)
    if format_suffix(path) in TABLE_SUFFIXES:
        return _table(path, text, names)
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" or format_suffix(path) != ".json":
            return _json_lines(path, text)
        raise UserError(f"{path}, line {error.lineno}: not JSON ({error.msg})") from None
    if isinstance(document, dict) and isinstance(document.get("data"), list):
        return _squad(path, document["data"])
    items = document if isinstance(document, list) else [document]
    return (_record(f"{path}, item {number}", item) for number, item in enumerate(items, 1))


def _record(where: str, item: Any) -> Record:
    require(isinstance(item, dict), f"{where}: not a JSON object")
    return Record(where, item)


def _json_lines(path: Path, text: str) -> Iterator[Record]:
    for number, line in enumerate(split_lines(text), 1):
        if line := line.strip().lstrip("\ufeff"):
            try:
                yield _record(f"{path}, line {number}", json.loads(line, strict=False))
            except json.JSONDecodeError as error:
                raise UserError(f"{path}, line {number}: not JSON ({error.msg})") from None


def _squad(path: Path, articles: list[Any]) -> Iterator[Record]:
    """One record a question, with its first answer. An unanswerable one has a blank answer."""
    try:
        for article in articles:
            for paragraph in article["paragraphs"]:
                for question in paragraph["qas"]:
                    answers = question["answers"] or [{"text": "", "answer_start": 0}]
                    answer, start = answers[0]["text"], answers[0]["answer_start"]
                    fields = {
                        **question,
                        "title": article.get("title"),
                        "context": paragraph["context"],
                        "answer": answer,
                    }
                    where = f"{path}, question {question.get('id')}"
                    yield Record(where, fields, (start, start + len(answer)))
    except (KeyError, TypeError) as error:
        raise UserError(f'{path}: has a "data" list but not SQuAD\'s layout ({error})') from None


def _table(path: Path, text: str, names: set[str]) -> Iterator[Record]:
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    delimiter = _delimiter(path, text, names)
    try:
        return iter(list(_rows(path, text, names, delimiter, quoted=True)))
    except UserError:
        # Spreadsheets quote the fields of a TSV file; most programs write them as they are.
        if delimiter != "\t":
            raise
        return _rows(path, text, names, delimiter, quoted=False)


def _is_header(row: list[str], names: set[str]) -> bool:
    return {name.casefold() for name in names} <= {cell.strip().casefold() for cell in row}


def _delimiter(path: Path, text: str, names: set[str]) -> str:
    top = text[:100_000].splitlines()[:HEADER_WITHIN_ROWS]
    for delimiter in "\t,;" if format_suffix(path) == ".tsv" else ",;\t|":
        rows = (
            next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in top
        )
        if any(_is_header(row, names) for row in rows):
            return delimiter
    start = top[0][:80] if top else ""
    raise UserError(f"{path}: no header names the columns {sorted(names)}; it starts {start!r}")


def _rows(path: Path, text: str, names: set[str], delimiter: str, quoted: bool) -> Iterator[Record]:
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    try:
        header = [cell.strip() for cell in next((r for r in reader if _is_header(r, names)), [])]
        folded = [cell.casefold() for cell in header]
        for name in names:
            require(folded.count(name.casefold()) == 1, f"{path}: needs one column {name!r}")
        for row in reader:
            cells = [cell.strip() for cell in row]
            if not any(cells) or cells == header:
                continue
            where = f"{path}, line {reader.line_num}"
            require(
                not any(cells[len(header) :]) and not any(header[len(cells) :]),
                f"{where}: {len(cells)} fields, but the header has {len(header)}",
            )
            yield Record(where, dict(zip(header, cells, strict=False)))
    except csv.Error as error:
        raise UserError(f"{path}, line {reader.line_num}: broken quoting ({error})") from None
