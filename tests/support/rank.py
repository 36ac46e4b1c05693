"""fairseq-train, after which each rank saves its own weights and the samples that it drew."""

import os
import sys

import torch
from fairseq.trainer import Trainer
from fairseq_cli.train import cli_main

from fairseq_coopgan.criterions import adversarial

if __name__ == "__main__":
    out, trainers, drawn = sys.argv.pop(1), [], []
    create, describe = Trainer.__init__, adversarial._describe
    Trainer.__init__ = lambda self, *args: (trainers.append(self), create(self, *args))[1]
    adversarial._describe = lambda rows, *rest: (
        drawn.append(rows.tokens.tolist()),
        describe(rows, *rest),
    )[1]
    cli_main()
    state = {"model": trainers[0].get_model().state_dict(), "drawn": drawn[:1]}
    torch.save(state, f"{out}/rank{os.environ['RANK']}.pt")
