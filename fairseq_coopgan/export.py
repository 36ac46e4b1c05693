"""The generator alone, in a form that needs no plugin."""

import base64
import json
from argparse import Namespace
from pathlib import Path
from typing import Any

import torch
from omegaconf import OmegaConf

from fairseq_coopgan.api import Generator, load
from fairseq_coopgan.atomic import published
from fairseq_coopgan.data.folder import OWN_LANGUAGES, Folder
from fairseq_coopgan.errors import require
from fairseq_coopgan.models.architectures import LEAKGAN, CoopganHubModel, CoopganLstmModel
from fairseq_coopgan.tasks.record import languages_of
from fairseq_coopgan.tasks.selection import FIRST_BATCH


def export(checkpoint: Path, out: Path, data: Path | None = None) -> str:
    """Write the folder `out`, and return a line that shows how to use it."""
    require(
        not out.exists() or (out.is_dir() and not any(out.iterdir())),
        f"--out {out} exists; name a new folder",
    )
    generator = load(checkpoint, data, device="cpu")
    with published(out) as draft:
        draft.mkdir()
        write = _for_transformers if isinstance(generator.model, CoopganHubModel) else _for_fairseq
        return write(generator, draft, out)


def _for_transformers(generator: Generator, folder: Path, out: Path) -> str:
    from safetensors import SafetensorError

    model = generator.model.network.model
    try:
        model.save_pretrained(folder)
    except SafetensorError as error:
        raise OSError(error) from None
    for name, text in json.loads(generator.task.record.target.tokenizer.model)["files"].items():
        (folder / Path(name).name).write_text(text, encoding="utf-8")
    return f"transformers.{type(model).__name__}.from_pretrained({str(out)!r})"


def _for_fairseq(generator: Generator, folder: Path, out: Path) -> str:
    """The folder holds model.pt and the dictionaries."""
    record, cfg = generator.task.record, generator.cfg
    require(record.target.tokenizer.kind != "hf", "stock fairseq cannot number symbols as hf: does")
    require(cfg.model._name != LEAKGAN, f"{LEAKGAN} cannot run without its discriminator")
    require(not record.target.fixed_length, "stock fairseq cannot hold a model to a fixed length")
    languages = _languages(cfg.task) if record.source else None
    for side, vocabulary in enumerate((record.source, record.target)):
        if vocabulary is not None:
            Folder(folder, languages).write_dictionary(side, vocabulary, [1] * len(vocabulary))
    if record.target.tokenizer.kind == "spm":
        (folder / "sentencepiece.bpe.model").write_bytes(
            base64.b64decode(record.target.tokenizer.model)
        )

    weights = generator.model.state_dict()
    weights = {name: w for name, w in weights.items() if not name.startswith("discriminator.")}
    saved: Any = OmegaConf.to_container(cfg, resolve=True, enum_to_str=True)
    if isinstance(generator.model, CoopganLstmModel):
        require(not record.source, "stock fairseq has nothing like coopgan_lstm with a source")
        saved["model"], weights = _as_lstm_lm(cfg.model, weights)
    if isinstance(saved["model"], Namespace):
        saved["model"].user_dir = None
    saved["common"]["user_dir"] = None
    saved |= {
        "task": _stock_task(generator, languages, out),
        "criterion": {"_name": "cross_entropy", "sentence_avg": False},
        "optimizer": None,
    }
    history = {
        "criterion_name": "CrossEntropyCriterion",
        "lr_scheduler_state": {},
        "num_updates": 0,
    }
    extra_state = {"train_iterator": FIRST_BATCH}
    state = {
        "cfg": saved,
        "model": weights,
        "optimizer_history": [history],
        "extra_state": extra_state,
    }
    with (folder / "model.pt").open("wb") as file:
        torch.save(state, file)
    return f"fairseq-interactive {out} --path {out / 'model.pt'} " + (
        "-s {} -t {}".format(*languages) if languages else "--task language_modeling"
    )


def _languages(task_cfg: Any) -> tuple[str, str]:
    source, target = languages_of(task_cfg)
    return source or OWN_LANGUAGES[0], target or OWN_LANGUAGES[1]


def _stock_task(
    generator: Generator, languages: tuple[str, str] | None, out: Path
) -> dict[str, Any]:
    source, target = generator.task.positions
    common = {"data": str(out), "max_target_positions": target}
    if languages is None:
        return {"_name": "language_modeling", "sample_break_mode": "eos", **common}
    named = dict(zip(("source_lang", "target_lang"), languages, strict=True))
    return {"_name": "translation", "max_source_positions": source, **named, **common}


def _as_lstm_lm(cfg: Any, weights: dict[str, Any]) -> tuple[Namespace, dict[str, Any]]:
    """Without a source, coopgan_lstm computes what fairseq's lstm_lm does."""
    names = {"network.embed.weight": "decoder.embed_tokens.weight"}
    names |= {f"network.output.{kind}": f"decoder.fc_out.{kind}" for kind in ("weight", "bias")}
    for name in weights.keys() - names.keys():
        part, _, layer = name.removeprefix("network.lstm.").rpartition("_l")
        names[name] = f"decoder.layers.{layer}.{part}"
    model = Namespace(
        _name="lstm_lm",
        arch="lstm_lm",
        criterion="cross_entropy",
        decoder_embed_dim=cfg.decoder_embed_dim,
        decoder_hidden_size=cfg.decoder_hidden_size,
        decoder_out_embed_dim=cfg.decoder_hidden_size,
        decoder_layers=cfg.decoder_layers,
        dropout=cfg.dropout,
    )
    return model, {names[name]: weight for name, weight in weights.items()}
