"""Builds a model of any architecture, with its discriminator inside it."""

from typing import Any

from fairseq import models
from fairseq.models import FairseqEncoderDecoderModel, FairseqLanguageModel

from fairseq_coopgan.compat.repairs import drop_fast_path_parameters
from fairseq_coopgan.errors import UserError, require
from fairseq_coopgan.models.access import generator_of
from fairseq_coopgan.models.anchor import Anchor, drop_anchor
from fairseq_coopgan.models.architectures import lstm_network
from fairseq_coopgan.models.conv import ConvDiscriminator, ConvFeatures
from fairseq_coopgan.models.discriminator import CausalDiscriminator
from fairseq_coopgan.models.lstm import LstmShape
from fairseq_coopgan.tasks.record import DiscriminatorSpec


def assemble(task: Any, cfg: Any, from_checkpoint: bool) -> Any:
    """D is a part of the model, so it is saved, loaded and shared between workers with it."""
    model = _generator_model(task, cfg, from_checkpoint)
    model.register_load_state_dict_pre_hook(_require_same_shapes)
    if task.needs_anchor:
        model.anchor = Anchor(generator_of(_generator_model(task, cfg, from_checkpoint)))
        model.register_load_state_dict_post_hook(_anchor_at_generator)
    else:
        model.register_load_state_dict_pre_hook(drop_anchor)
    spec: DiscriminatorSpec | None = task.record.discriminator
    if spec is None:
        return model
    generator = generator_of(model)  # refuses an architecture without a stepper
    symbols = task.record.target
    if spec.arch == "conv":
        require(not task.has_source, "--disc-arch conv cannot see a source; use `generator`")
        extractor = getattr(generator, "extractor", None) or ConvFeatures(len(symbols), spec.dim)
        model.discriminator = ConvDiscriminator(extractor, symbols.eos, symbols.pad)
        return model
    if spec.arch == "generator":
        body = generator_of(_generator_model(task, cfg, from_checkpoint))
    elif spec.arch == "lstm":
        body = lstm_network(task, LstmShape(spec.dim, spec.dim))
    else:
        require(
            spec.arch.startswith("hf:"),
            f"--disc-arch {spec.arch}: use generator, lstm, conv or hf:NAME",
        )
        body = task.pretrained_network(spec.arch.removeprefix("hf:"))
    model.discriminator = CausalDiscriminator(body, symbols.eos, symbols.pad)
    if spec.arch == "generator":
        _start_from_generator(model)
        model.register_load_state_dict_post_hook(_start_from_generator)
    return model


def _generator_model(task: Any, cfg: Any, from_checkpoint: bool) -> Any:
    kind = models.ARCH_MODEL_REGISTRY.get(cfg._name, object)
    if issubclass(kind, FairseqLanguageModel if task.has_source else FairseqEncoderDecoderModel):
        others = "lstm or transformer" if task.has_source else "lstm_lm or transformer_lm"
        raise UserError(
            f"--arch {cfg._name} does not suit data {'with' if task.has_source else 'without'} "
            f"a source; use coopgan_lstm, coopgan_hf, {others}"
        )
    require(not getattr(cfg, "add_bos_token", False), "--add-bos-token is not supported")
    model = models.build_model(cfg, task, from_checkpoint)
    drop_fast_path_parameters(model)
    return model


def _start_from_generator(model: Any, *_: Any) -> None:
    if model.discriminator.is_new:
        weights = generator_of(model).state_dict()
        model.discriminator.body.load_state_dict(weights, strict=False)  # less the output layer


def _anchor_at_generator(model: Any, *_: Any) -> None:
    if model.anchor.is_new:
        model.anchor.body.load_state_dict(generator_of(model).state_dict())


def _require_same_shapes(model: Any, state_dict: dict[str, Any], *_: Any) -> None:
    for name, parameter in model.named_parameters():
        saved = state_dict.get(name, parameter).shape
        require(
            saved == parameter.shape,
            f"the checkpoint was trained with another dictionary: its {name} is {list(saved)}, "
            f"and this data needs {list(parameter.shape)}",
        )
