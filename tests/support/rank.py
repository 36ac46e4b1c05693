"""Two workers of fairseq-train, with the environment that torchrun gives them."""

import atexit
import functools
import os
import socket
from concurrent.futures import ThreadPoolExecutor

import torch

from support.commands import attempt


def _save_at_exit():
    """Each rank saves its own weights and the first samples that it drew."""
    from fairseq.trainer import Trainer

    from fairseq_coopgan.criterions.sampling import SamplingCriterion

    trainers, drawn = [], []
    create, describe = Trainer.__init__, SamplingCriterion.describe
    Trainer.__init__ = lambda self, *args: (trainers.append(self), create(self, *args))[1]
    SamplingCriterion.describe = lambda self, rows, batch: (
        drawn.append(rows.tokens.tolist()),
        describe(self, rows, batch),
    )[1]

    @atexit.register
    def save():
        state = {"model": trainers[0].get_model().state_dict(), "drawn": drawn[:1]}
        torch.save(state, f"rank{os.environ['RANK']}.pt")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def run_two(command, cwd):
    """What each rank saved."""
    command += " --distributed-backend gloo --distributed-world-size 2"
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port()), "WORLD_SIZE": "2"}
    start = functools.partial(
        attempt, command, cwd, _save_at_exit, GLOO_SOCKET_IFNAME="lo", **shared
    )
    with ThreadPoolExecutor() as pool:
        for result in pool.map(lambda rank: start(RANK=rank, LOCAL_RANK=rank), "01"):
            assert result.status == 0, result.err[-5000:]
    return [torch.load(cwd / f"rank{rank}.pt") for rank in (0, 1)]
