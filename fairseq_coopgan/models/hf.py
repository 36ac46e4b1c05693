"""Builds a network from transformers: from the hub at first, later from the checkpoint alone."""

import json
from pathlib import Path
from typing import Any

import torch

from fairseq_coopgan.data.hub import transformers_for
from fairseq_coopgan.data.vocabulary import Vocabulary
from fairseq_coopgan.errors import require
from fairseq_coopgan.models.hf_bart import Bart
from fairseq_coopgan.models.hf_base import HubNetwork
from fairseq_coopgan.models.hf_gpt2 import Gpt2
from fairseq_coopgan.models.hf_t5 import T5

FAMILIES: dict[str, type[HubNetwork]] = {"t5": T5, "mt5": T5, "bart": Bart, "gpt2": Gpt2}


def hub_network(
    name: str, vocabulary: Vocabulary, has_source: bool, blueprints: dict[str, Any]
) -> HubNetwork:
    """With a blueprint for `name`, a checkpoint will supply the weights. Without, one is added."""
    with transformers_for(name) as transformers:
        blueprint = blueprints.get(name)
        auto = transformers.AutoConfig
        config = auto.for_model(**blueprint["config"]) if blueprint else auto.from_pretrained(name)
        require(
            config.model_type in FAMILIES,
            f"{name} is a {config.model_type} model; these work: {', '.join(FAMILIES)}",
        )
        require(
            config.is_encoder_decoder or not has_source,
            f"{name} has no encoder, but the data has a source; use T5 or BART",
        )
        kind = "AutoModelForSeq2SeqLM" if config.is_encoder_decoder else "AutoModelForCausalLM"
        if blueprint:
            model = _unfilled(getattr(transformers, kind), config, blueprint)
        else:
            _check_vocabulary(transformers, name, config, vocabulary)
            model = getattr(transformers, kind).from_pretrained(name, dtype=torch.float32)
            blueprints[name] = _blueprint(model)
    return FAMILIES[config.model_type](model.train(), vocabulary.pad, vocabulary.eos)


def _blueprint(model: Any) -> dict[str, Any]:
    return {
        "config": json.loads(model.config.to_json_string(use_diff=False)),
        "is_tied": model.lm_head.weight is model.get_input_embeddings().weight,
        "scales_outputs": getattr(model.config, "scale_decoder_outputs", None),
    }


def _unfilled(auto_model: Any, config: Any, blueprint: dict[str, Any]) -> Any:
    from transformers.initialization import no_init_weights

    if blueprint["scales_outputs"] is not None:
        config.scale_decoder_outputs = blueprint["scales_outputs"]
    with no_init_weights():
        model = auto_model.from_config(config, dtype=torch.float32)
    model.tie_weights()
    if not blueprint["is_tied"]:
        model.lm_head.weight = torch.nn.Parameter(torch.empty_like(model.lm_head.weight))
    return model


def _check_vocabulary(transformers: Any, name: str, config: Any, vocabulary: Vocabulary) -> None:
    cure = f"prepare the data with --tokenizer hf:{name}"
    require(vocabulary.tokenizer.kind == "hf", f"{name} has its own vocabulary; {cure}")
    is_same = config.eos_token_id == vocabulary.eos and config.vocab_size >= len(vocabulary) - 1
    has_tokenizer = not Path(name).is_dir() or any(Path(name).glob("tokenizer*.json"))
    if is_same and has_tokenizer:
        theirs = transformers.AutoTokenizer.from_pretrained(name).get_vocab()
        is_same = theirs.items() <= vocabulary.ids.items()
    require(is_same, f"{name} does not have the data's vocabulary; {cure}")
