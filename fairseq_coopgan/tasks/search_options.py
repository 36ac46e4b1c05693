"""Which search to run, from the task's options and fairseq's own decoding flags."""

import copy
import dataclasses
from dataclasses import dataclass
from typing import Any

from fairseq.dataclass.configs import GenerationConfig

from fairseq_coopgan.decoding.das import DasSettings
from fairseq_coopgan.decoding.nucleus import Nucleus
from fairseq_coopgan.decoding.rerank import RerankSettings
from fairseq_coopgan.decoding.rounds import MctsSettings
from fairseq_coopgan.decoding.smc import SmcSettings
from fairseq_coopgan.errors import require
from fairseq_coopgan.tasks.config import (
    CoopganConfig,
    das_settings,
    mcts_settings,
    rerank_settings,
    smc_settings,
)

ANY_SEARCH = {
    *("nbest", "max_len_a", "max_len_b", "min_len", "temperature", "unkpen", "unnormalized"),
    *("prefix_size", "sacrebleu", "no_seed_provided", "no_beamable_mm", "no_early_stop", "_name"),
}
SAMPLING_FLAGS = {"sampling", "sampling_topk", "sampling_topp"}
HONOURED = {
    "sample": ANY_SEARCH | SAMPLING_FLAGS,
    "rerank": ANY_SEARCH | SAMPLING_FLAGS,
    "mcts": ANY_SEARCH,
    "smc": ANY_SEARCH,
    "das": ANY_SEARCH | {"beam", "lenpen"},
}
GUIDED = ("mcts", "smc", "das", "rerank")  # each is also the prefix of its options
STOCK_MODELS_ONLY = {"print_alignment", "replace_unk", "retain_dropout"}


@dataclass(frozen=True)
class SearchOptions:
    name: str
    flags: Any  # fairseq's GenerationConfig
    mcts: MctsSettings
    smc: SmcSettings
    das: DasSettings
    rerank: RerankSettings
    nucleus: Nucleus
    constant_discriminator: bool
    memory: int  # bytes
    seed: int

    @classmethod
    def of(
        cls, cfg: CoopganConfig, flags: Any, has_source: bool, is_stock: bool
    ) -> "SearchOptions":
        given = _changed(flags, GenerationConfig)
        default = "beam" if has_source and not given & SAMPLING_FLAGS else "sample"
        name = str(cfg.search or default)
        if name == "beam":
            refused = given & (SAMPLING_FLAGS if is_stock else SAMPLING_FLAGS | STOCK_MODELS_ONLY)
        else:  # fairseq wants --beam to equal --nbest when it samples
            refused = given - HONOURED[name] - ({"beam"} if flags.beam == flags.nbest else set())
        others = [f"{search}_" for search in GUIDED if search != name]
        others += [] if _is_guided(name, str(cfg.rerank_by)) else ["disc_"]
        refused |= {n for n in _changed(cfg, CoopganConfig) if n.startswith(tuple(others))}
        names = ", ".join(f"--{flag.replace('_', '-')}" for flag in sorted(refused))
        require(not refused, f"{names} cannot be used with --search {name} on this model")
        require(flags.temperature > 0, "--temperature must be positive")
        require(min(flags.nbest, flags.beam) > 0, "--nbest and --beam must be positive")
        require(flags.sampling_topp <= 1, "--sampling-topp is at most 1")
        require(0 not in (flags.sampling_topp, flags.sampling_topk), "a nucleus of 0 is empty")
        require(min(flags.max_len_a, flags.max_len_b) >= 0, "--max-len-a and -b cannot be negative")
        require(cfg.search_memory > 0, "--search-memory must be positive")
        require(
            name != "das" or flags.nbest <= flags.beam <= cfg.das_candidates,
            "--search das needs --nbest <= --beam <= --das-candidates",
        )
        return cls(
            name,
            flags,
            mcts_settings(cfg, has_source),
            smc_settings(cfg),
            das_settings(cfg, flags),
            rerank_settings(cfg, flags),
            Nucleus(
                flags.sampling_topp if flags.sampling_topp > 0 else 1.0, max(flags.sampling_topk, 0)
            ),
            cfg.disc_constant,
            cfg.search_memory << 20,
            cfg.seed,
        )

    @property
    def is_guided(self) -> bool:
        return _is_guided(self.name, self.rerank.by)

    @property
    def is_beam(self) -> bool:
        """It has no randomness, and gives `--beam` outputs."""
        return self.name in ("beam", "das")

    def at_length(self, length: int) -> "SearchOptions":
        """For data of a fixed length."""
        flags = copy.deepcopy(self.flags)
        is_limited = "max_len_b" in _changed(flags, GenerationConfig) and not flags.max_len_a
        require(
            flags.min_len <= length and not (is_limited and flags.max_len_b < length),
            f"this model's texts have exactly {length} tokens; drop --min-len and --max-len-b",
        )
        flags.min_len, flags.max_len_a, flags.max_len_b = length, 0, length
        return dataclasses.replace(self, flags=flags)


def _is_guided(search: str, rerank_by: str) -> bool:
    return search in GUIDED and (search != "rerank" or rerank_by in ("discriminator", "ebm"))


def _changed(values: Any, config_class: Any) -> set[str]:
    """The options that differ from their defaults. A choice may be a string or an enum."""
    pairs = (
        (f.name, f.default, getattr(values, f.name, f.default))
        for f in dataclasses.fields(config_class)
    )
    return {
        name for name, default, value in pairs if value != default and str(value) != str(default)
    }
