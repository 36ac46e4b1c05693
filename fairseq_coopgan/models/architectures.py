"""The plugin's `--arch` names: fairseq models around a network."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Optional

import numpy as np
import torch
import torch.nn.functional as F
from fairseq.dataclass import FairseqDataclass
from fairseq.models import BaseFairseqModel, FairseqIncrementalDecoder, register_model
from torch import Tensor

from fairseq_coopgan.decoding.stepper import Ints, at_least_float32
from fairseq_coopgan.errors import require
from fairseq_coopgan.models.conv import ConvFeatures
from fairseq_coopgan.models.leakgan import LeakGanNetwork
from fairseq_coopgan.models.lstm import LstmNetwork, LstmShape, Symbols
from fairseq_coopgan.models.network import Encoded, Network

LOG_P_OF_NO_LOGIT = -100.0
LEAKGAN = "coopgan_leakgan"
Mask = Callable[[Tensor, int], Tensor]


def _unmasked(logits: Tensor, positions: int) -> Tensor:
    return logits


class NetworkModel(BaseFairseqModel):
    """Offers a network to fairseq's criterions, scorer and beam search."""

    supported_targets = frozenset({"future"})  # asked by the stock `language_modeling` task

    def __init__(self, network: Network, task: Any, positions: int = 1 << 20) -> None:
        super().__init__()
        self.network, self.dictionary = network, task.target_dictionary
        self.has_source, self._positions = has_source(task), positions
        self._symbols = len(self.dictionary)
        self.mask: Mask = _unmasked  # see fixed_length.py

    def forward(
        self, src_tokens: Tensor, prev_output_tokens: Optional[Tensor] = None, **_: Any
    ) -> tuple[Tensor, None]:
        if prev_output_tokens is None:  # a language model's batch
            features = self.network.features(None, src_tokens)
        else:
            features = self.network.features(self.network.encode(src_tokens), prev_output_tokens)
        return self.mask(self.network.logits(features), features.shape[1]), None

    def get_normalized_probs(self, net_output: Any, log_probs: bool, sample: Any = None) -> Tensor:
        log_p = at_least_float32(net_output[0]).log_softmax(-1)
        missing = self._symbols - log_p.shape[-1]
        if missing > 0 or (missing and sample is None):  # beam search wants one for each symbol
            log_p = F.pad(log_p, (0, missing), value=LOG_P_OF_NO_LOGIT)
        return log_p if log_probs else log_p.exp()

    def max_positions(self) -> Any:
        return (self._positions, self._positions) if self.has_source else self._positions

    def max_decoder_positions(self) -> int:
        return self._positions

    @property
    def encoder(self) -> "_BeamEncoder":
        return _BeamEncoder(self.network, self.has_source)

    @property
    def decoder(self) -> "_BeamDecoder":
        return _BeamDecoder(self.network, self.dictionary, self.mask)


class _Beams(NamedTuple):
    encoded: Optional[Encoded]
    inputs: Ints  # [B] each beam's source


class _BeamEncoder(NamedTuple):
    network: Network
    has_source: bool

    def forward_torchscript(self, net_input: dict[str, Tensor]) -> _Beams:
        source = net_input["src_tokens"]
        if not self.has_source:
            return _Beams(None, np.zeros(len(source), np.int64))
        return _Beams(self.network.encode(source), np.arange(len(source)))

    def reorder_encoder_out(self, beams: _Beams, order: Tensor) -> _Beams:
        return _Beams(beams.encoded, beams.inputs[order.cpu().numpy()])


class _BeamDecoder(FairseqIncrementalDecoder):
    """A beam is a node of the stepper, so reordering beams copies no cache."""

    def __init__(self, network: Network, dictionary: Any, mask: Mask) -> None:
        super().__init__(dictionary)
        self.network, self._mask = network, mask

    def forward(self, tokens: Tensor, encoder_out: _Beams, incremental_state: Any) -> tuple[Tensor]:
        state = incremental_state
        if not state:
            state["stepper"] = self.network.stepper(encoder_out.encoded)
            state["nodes"], logits = state["stepper"].start(encoder_out.inputs)
        else:
            # A finished beam may be fed padding, for which GPT-2 has no embedding.
            last = torch.where(tokens[:, -1] == self.dictionary.pad(), tokens[:, 0], tokens[:, -1])
            state["nodes"], logits = state["stepper"].extend(state["nodes"], last.cpu().numpy())
        return (self._mask(logits[:, None], tokens.shape[1]),)

    def reorder_incremental_state_scripting(self, incremental_state: Any, order: Tensor) -> None:
        incremental_state["nodes"] = incremental_state["nodes"][order.cpu().numpy()]


def has_source(task: Any) -> bool:
    """Stock translation tasks have `src_dict`, and so has task coopgan when there is a source."""
    return getattr(task, "src_dict", None) is not None


def _symbols(dictionary: Any) -> Symbols:
    return Symbols(len(dictionary), dictionary.pad(), dictionary.eos())


def lstm_network(task: Any, shape: LstmShape) -> LstmNetwork:
    source = _symbols(task.src_dict) if has_source(task) else None
    return LstmNetwork(source, _symbols(task.target_dictionary), shape)


@dataclass
class LstmConfig(FairseqDataclass):
    decoder_embed_dim: int = field(default=128, metadata={"help": "size of the embeddings"})
    decoder_hidden_size: int = field(default=128, metadata={"help": "size of the LSTM's state"})
    decoder_layers: int = field(default=1, metadata={"help": "number of LSTM layers"})
    dropout: float = field(default=0.0, metadata={"help": "dropout probability"})


@register_model("coopgan_lstm", dataclass=LstmConfig)
class CoopganLstmModel(NetworkModel):
    @classmethod
    def build_model(cls, cfg: LstmConfig, task: Any) -> "CoopganLstmModel":
        return cls(lstm_network(task, _shape(cfg)), task)


def _shape(cfg: LstmConfig) -> LstmShape:
    return LstmShape(
        cfg.decoder_embed_dim, cfg.decoder_hidden_size, cfg.decoder_layers, cfg.dropout
    )


@register_model(LEAKGAN, dataclass=LstmConfig)
class CoopganLeakGanModel(NetworkModel):
    """The generator reads the discriminator's features, so this model always has one."""

    network: LeakGanNetwork

    @classmethod
    def build_model(cls, cfg: LstmConfig, task: Any) -> "CoopganLeakGanModel":
        require(hasattr(task, "record"), f"--arch {LEAKGAN} needs --task coopgan")
        require(not has_source(task), f"--arch {LEAKGAN} takes no source")
        symbols = _symbols(task.target_dictionary)
        extractor = ConvFeatures(symbols.size, task.record.discriminator.dim)
        return cls(LeakGanNetwork(symbols, _shape(cfg), extractor), task)

    def upgrade_state_dict_named(self, state_dict: dict[str, Any], name: str) -> None:
        """A checkpoint of `coopgan_lstm` is a worker, and leaves the rest as it starts."""
        super().upgrade_state_dict_named(state_dict, name)
        if "network.steering.weight" not in state_dict:
            state_dict.update(self.network.state_dict(prefix="network.") | state_dict)


@dataclass
class HubConfig(FairseqDataclass):
    hf_model: Optional[str] = field(
        default=None, metadata={"help": "name or folder of a T5, BART or GPT-2 model"}
    )
    hf_checkpoint_activations: bool = field(
        default=False,
        metadata={"help": "recompute activations to save memory; always on past 10^9 parameters"},
    )


@register_model("coopgan_hf", dataclass=HubConfig)
class CoopganHubModel(NetworkModel):
    @classmethod
    def build_model(cls, cfg: HubConfig, task: Any) -> "CoopganHubModel":
        require(hasattr(task, "pretrained_network"), "--arch coopgan_hf needs --task coopgan")
        require(cfg.hf_model, "--arch coopgan_hf needs --hf-model NAME_OR_FOLDER")
        network = task.pretrained_network(cfg.hf_model, cfg.hf_checkpoint_activations)
        return cls(network, task, network.positions)
