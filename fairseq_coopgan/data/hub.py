"""The vocabulary of a transformers model, with transformers' own ids."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fairseq_coopgan.data.tokenizers import HubTokenizer
from fairseq_coopgan.data.vocabulary import Vocabulary
from fairseq_coopgan.errors import UserError, require


@contextmanager
def transformers_for(name: str) -> Iterator[Any]:
    """Yield the transformers module, and turn a failure to load `name` into one line."""
    try:
        import transformers
    except ImportError:
        raise UserError(f"{name} needs transformers: install the plugin's `hf` extra") from None
    try:
        yield transformers
    except UserError:
        raise
    except (OSError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise UserError(f"cannot load {name} with transformers: {reason}") from None


def hub_vocabulary(name: str) -> Vocabulary:
    with transformers_for(name) as transformers:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    require(tokenizer.eos_token is not None, f"{name} has no end-of-sequence token")
    by_id = {i: symbol for symbol, i in tokenizer.get_vocab().items()}
    symbols = [by_id.get(i, f"madeupword0{i}") for i in range(max(by_id) + 1)]
    eos, pad, bos = tokenizer.eos_token_id, tokenizer.pad_token_id, tokenizer.bos_token_id
    if pad in (None, eos):  # GPT-2 has none; the model never reads or writes this one
        pad = len(symbols)
        symbols.append("<|padding|>")
    unk = pad if tokenizer.unk_token_id in (None, eos) else tokenizer.unk_token_id
    controls = {symbols[i] for i in (eos, pad, bos, unk) if i is not None}
    saved = {
        "prefix": [symbols[i] for i in tokenizer("")["input_ids"] if i != eos],
        "plain_text": _without_controls(json.loads(tokenizer.backend_tokenizer.to_str()), controls),
        "files": _saved_files(tokenizer),
    }
    return Vocabulary(
        symbols, HubTokenizer(json.dumps(saved)), pad if bos in (None, eos) else bos, pad, eos, unk
    )


def _without_controls(definition: dict[str, Any], controls: set[str]) -> dict[str, Any]:
    """A tokenizer that reads `</s>` in the user's text as text."""
    added = [token for token in definition["added_tokens"] if token["content"] not in controls]
    model = definition["model"]
    if model["type"] == "Unigram":  # T5 lists them as ordinary pieces too
        model["vocab"] = [["\0" + p if p in controls else p, score] for p, score in model["vocab"]]
    return {**definition, "added_tokens": added, "truncation": None, "padding": None}


def _saved_files(tokenizer: Any) -> dict[str, str]:
    """What `coopgan export` writes back, so that it needs neither the hub nor the data folder."""
    with tempfile.TemporaryDirectory() as folder:
        tokenizer.save_pretrained(folder)
        paths = [path for path in Path(folder).iterdir() if path.suffix in (".json", ".jinja")]
        return {path.name: path.read_text(encoding="utf-8") for path in sorted(paths)}
