"""Puts the commands on a script's PATH so that they fork with fairseq already imported."""

import shlex
import sys
import tempfile
import threading
from contextlib import contextmanager
from multiprocessing.connection import Client, Listener
from pathlib import Path

from support.commands import attempt

CALLER = f"""#!{sys.executable} -S
import os, sys
from multiprocessing.connection import Client
folder, name = os.path.split(sys.argv[0])
with Client(folder + "/socket") as server:
    server.send(([name, *sys.argv[1:]], os.getcwd()))
    status, out, err = server.recv()
sys.stdout.write(out), sys.stderr.write(err), sys.exit(status)
"""


def _serve(listener):
    while job := (caller := listener.accept()).recv():
        caller.send(tuple(attempt(shlex.join(job[0]), job[1], CUDA_VISIBLE_DEVICES="")))


@contextmanager
def preloaded_commands():
    """The folder to put first on the PATH."""
    with tempfile.TemporaryDirectory() as folder, Listener(f"{folder}/socket") as listener:
        for name in ("coopgan", "fairseq-train", "fairseq-generate"):
            Path(folder, name).write_text(CALLER)
            Path(folder, name).chmod(0o755)
        (thread := threading.Thread(target=_serve, args=[listener], daemon=True)).start()
        try:
            yield folder
        finally:
            Client(listener.address).send(None)
            thread.join()
