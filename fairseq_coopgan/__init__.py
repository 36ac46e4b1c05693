"""Empirical JSD training, Generative Cooperative Networks and MCTS decoding for fairseq.

Importing this package is cheap: fairseq and torch are loaded by `load`, or by `--user-dir`.
"""

from typing import TYPE_CHECKING, Any

from fairseq_coopgan.errors import UserError

if TYPE_CHECKING:
    from fairseq_coopgan.api import load

__all__ = ["UserError", "load"]


def __getattr__(name: str) -> Any:
    if name == "load":
        from fairseq_coopgan.api import load

        return load
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
