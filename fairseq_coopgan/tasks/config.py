"""The task's options. Those of the searches are here since fairseq-generate has no criterion."""

from dataclasses import dataclass, field
from typing import Any, Optional

from fairseq.dataclass import ChoiceEnum, FairseqDataclass
from omegaconf import II

from fairseq_coopgan.decoding.rounds import MctsSettings
from fairseq_coopgan.errors import require

SEARCHES: Any = ChoiceEnum(["sample", "beam", "mcts"])
PICKS: Any = ChoiceEnum(["visits", "sample"])
BACKUPS: Any = ChoiceEnum(["max", "mean"])
MAX_ROUNDS = 100_000


def _option(default: Any, text: str) -> Any:
    return field(default=default, metadata={"help": text})


@dataclass
class CoopganConfig(FairseqDataclass):
    data: Optional[str] = _option(None, "a folder made by `coopgan prepare` or fairseq-preprocess")
    source_lang: Optional[str] = field(
        default=None,
        metadata={"help": "needed if the folder has several pairs", "argparse_alias": "-s"},
    )
    target_lang: Optional[str] = field(
        default=None,
        metadata={"help": "needed if the folder has several pairs", "argparse_alias": "-t"},
    )
    max_source_positions: int = _option(1024, "longer sources are cut")
    max_target_positions: int = _option(1024, "longer targets are left out of training, else cut")

    valid_rows: int = _option(1000, "how many rows validation decodes to choose checkpoint_best")
    valid_beam: int = _option(5, "beam size of that decoding, with a source")

    search: Optional[SEARCHES] = _option(None, "default: beam with a source, sample without")
    num_samples: Optional[int] = _option(None, "how many texts to write without a source (1000)")
    output_file: Optional[str] = _option(None, "write readable text here, a line for each input")
    search_memory: int = _option(2048, "megabytes that a search aims to stay within")
    disc_constant: bool = _option(False, "search with D = 1/2: the control for what D adds")

    mcts_rounds: int = _option(50, "rounds for each token")
    mcts_c_puct: float = _option(3.0, "weight of the generator's prior against D")
    mcts_top_k: int = _option(50, "a node's candidates are its likeliest this many tokens")
    mcts_top_p: float = _option(1.0, "... within this probability mass")
    mcts_backup: BACKUPS = _option("max", "what a node keeps of the values below it")
    mcts_pick: Optional[PICKS] = _option(
        None, "take the most visited token (default with a source), or draw in proportion to visits"
    )
    mcts_no_early_stop: bool = _option(False, "run all rounds even when the leader is certain")

    seed: int = II("common.seed")
    # transformer_lm reads these two from the task.
    tokens_per_sample: int = II("task.max_target_positions")
    add_bos_token: bool = _option(False, "not supported")


def mcts_settings(cfg: CoopganConfig, has_source: bool) -> MctsSettings:
    require(0 < cfg.mcts_rounds <= MAX_ROUNDS, f"--mcts-rounds must be from 1 to {MAX_ROUNDS}")
    require(cfg.mcts_top_k > 0, "--mcts-top-k must be positive")
    require(0 < cfg.mcts_top_p <= 1, "--mcts-top-p must be above 0 and at most 1")
    require(0 <= cfg.mcts_c_puct < float("inf"), "--mcts-c-puct must be 0 or more")
    return MctsSettings(
        rounds=int(cfg.mcts_rounds),
        c_puct=float(cfg.mcts_c_puct),
        top_k=int(cfg.mcts_top_k),
        top_p=float(cfg.mcts_top_p),
        mean_backup=str(cfg.mcts_backup) == "mean",
        sample=str(cfg.mcts_pick) == "sample" if cfg.mcts_pick else not has_source,
        early_stop=not cfg.mcts_no_early_stop,
    )
