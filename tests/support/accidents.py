"""What can befall a command. Each is called in the command's own process, before it starts."""

import itertools
import os
import resource
import signal


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def die_at_rename(number, is_half_written):
    """Results are published by renaming. The draft may first be cut, as if in mid-write."""
    calls, replace = itertools.count(1), os.replace

    def replace_or_die(draft, path):
        if "__pycache__" not in str(path) and next(calls) == number:
            if is_half_written and os.path.isfile(draft):
                os.truncate(draft, os.path.getsize(draft) // 2)
            die()
        replace(draft, path)

    os.replace = replace_or_die


def die_in_update(number):
    from fairseq.trainer import Trainer

    advance = Trainer.set_num_updates
    Trainer.set_num_updates = lambda self, n: die() if n == number else advance(self, n)


def fill_the_disk(room):
    """No file can grow past `room` bytes."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
