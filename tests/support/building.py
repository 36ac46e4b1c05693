"""Tiny models of every architecture, built by the real task from real flags."""

import shlex
from typing import Any, NamedTuple

import torch
from fairseq import options, tasks
from fairseq.dataclass.utils import convert_namespace_to_omegaconf

import fairseq_coopgan.plugin  # noqa: F401

LSTM = "--decoder-embed-dim 8 --decoder-hidden-size 12 --decoder-layers 2"
STOCK_LSTM = f"{LSTM} --decoder-out-embed-dim 10"
DECODER = "--decoder-embed-dim 16 --decoder-ffn-embed-dim 24 --decoder-layers 2"
DECODER += " --decoder-attention-heads 2"
TRANSFORMER = f"--arch transformer {DECODER} {DECODER.replace('decoder', 'encoder')}"
TRANSFORMER_LM = f"--arch transformer_lm {DECODER} --decoder-input-dim 16 --decoder-output-dim 16"
LSTM_PAIR = (
    f"--arch lstm {STOCK_LSTM} --encoder-embed-dim 8 --encoder-hidden-size 5 --encoder-layers 2 "
    "--encoder-bidirectional"
)
# name: (data folder, flags)
ARCHITECTURES = {
    "coopgan_lstm": ("plain", f"--arch coopgan_lstm {LSTM} --dropout 0.1"),
    "coopgan_lstm+source": ("pairs", f"--arch coopgan_lstm {LSTM}"),
    "coopgan_leakgan": ("plain", f"--arch coopgan_leakgan {LSTM} --disc-dim 2"),
    "lstm_lm": ("plain", f"--arch lstm_lm {STOCK_LSTM}"),
    "lstm_lm+residuals": ("plain", f"--arch lstm_lm {STOCK_LSTM} --residuals"),
    "lstm": ("pairs", LSTM_PAIR),
    "transformer_lm": ("plain", TRANSFORMER_LM),
    "transformer_lm+extras": (
        "plain",
        f"--arch transformer_lm {DECODER} --decoder-input-dim 8 --decoder-output-dim 8 "
        "--decoder-learned-pos --layernorm-embedding --scale-fc --scale-attn --scale-heads "
        "--scale-resids --adaptive-softmax-cutoff 20,40 --adaptive-softmax-factor 2",
    ),
    "transformer": ("pairs", f"{TRANSFORMER} --share-all-embeddings"),
    "t5": ("hub_pairs", "--arch coopgan_hf --hf-model {root}/t5"),
    "t5+gated": ("hub_pairs", "--arch coopgan_hf --hf-model {root}/gated_t5"),
    "t5-source": ("hub_plain", "--arch coopgan_hf --hf-model {root}/t5"),
    "bart": ("hub_pairs", "--arch coopgan_hf --hf-model {root}/bart"),
    "gpt2": ("hub_plain", "--arch coopgan_hf --hf-model {root}/gpt2"),
}


class Built(NamedTuple):
    task: Any
    model: Any
    criterion: Any

    def batch(self, ids, split="train"):
        dataset = self.task.dataset(split)
        return dataset.collater([dataset[i] for i in ids])


def build(folder, flags, is_shaken=True):
    """If shaken: in float64, with every weight moved off its start, where some are zero."""
    arguments = f"{folder} --task coopgan --optimizer coopgan_adam --batch-size 8 --cpu {flags}"
    args = options.parse_args_and_arch(options.get_training_parser(), shlex.split(arguments))
    cfg = convert_namespace_to_omegaconf(args)
    torch.manual_seed(0)
    task = tasks.setup_task(cfg.task)
    model = task.build_model(cfg.model)
    if is_shaken:
        for parameter in model.double().parameters():
            parameter.data += 0.2 * torch.randn_like(parameter)
    for split in ("valid", "train"):
        task.load_dataset(split)
    return Built(task, model, task.build_criterion(cfg.criterion))


def build_architecture(folders, name, flags="--criterion gcn_cooperative"):
    folder, own = ARCHITECTURES[name]
    return build(folders / folder, f"{own.format(root=folders)} {flags}")


def gradient(parameters):
    return torch.cat([(0 * p if p.grad is None else p.grad).detach().flatten() for p in parameters])
