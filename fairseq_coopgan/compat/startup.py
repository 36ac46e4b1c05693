"""What the start-up hook does when `fairseq` or `hydra` is about to be imported."""

import dataclasses
import functools
import sys
import warnings
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def before_import(name: str) -> ModuleSpec | None:
    allow_mutable_defaults()
    if name != "fairseq":
        return None
    others = (f for f in sys.meta_path if getattr(f, "__name__", "") != "CoopganFinder")
    spec = next(filter(None, (finder.find_spec(name, None) for finder in others)), None)
    if spec is not None and spec.loader is not None and spec.origin is not None:
        _repair_after_loading(spec.loader)
    return spec


def _repair_after_loading(loader: Any) -> None:
    execute = loader.exec_module

    def exec_module(module: ModuleType) -> None:
        silence_deprecations()
        execute(module)
        from fairseq_coopgan.compat import repairs

        repairs.apply()

    loader.exec_module = exec_module


@functools.cache
def allow_mutable_defaults() -> None:
    """Python 3.11 rejects the dataclass instances that fairseq and hydra 1.0 use as defaults.

    They pass the hashability check here, in those two packages only. `default_factory` would
    not do: fairseq reads `.default`.
    """
    module: Any = dataclasses
    get_field = module._get_field

    def lenient_get_field(cls: type, name: str, *args: Any) -> Any:
        if str(cls.__module__).partition(".")[0] not in ("fairseq", "hydra"):
            return get_field(cls, name, *args)
        default = getattr(cls, name, None)
        kind: Any = type(default.default if isinstance(default, dataclasses.Field) else default)
        if kind.__hash__ is not None or not hasattr(kind, "__dataclass_fields__"):
            return get_field(cls, name, *args)
        kind.__hash__ = object.__hash__
        try:
            return get_field(cls, name, *args)
        finally:
            kind.__hash__ = None

    module._get_field = lenient_get_field


def silence_deprecations() -> None:
    """Every command would open with notices about fairseq's own use of hydra and torch."""
    if sys.warnoptions:
        return
    warnings.filterwarnings("ignore", module=r"hydra\.experimental\.")
    warnings.filterwarnings("ignore", r"\s*The (strict flag|version_base)|(?s:.*)@package _group_")
    warnings.filterwarnings("ignore", r"(?s:.*)is validated against ConfigStore schema")
    warnings.filterwarnings("ignore", category=FutureWarning, module=r"fairseq\.")
    warnings.filterwarnings(
        "ignore", "`torch.jit.script` is deprecated|Support for mismatched key_padd"
    )
    warnings.filterwarnings("ignore", "'pin_memory' argument is set as true but no accelerator")
