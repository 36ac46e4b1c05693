"""The task's options. Those of the searches are here since fairseq-generate has no criterion."""

from dataclasses import dataclass, field
from typing import Any, Optional

from fairseq.dataclass import ChoiceEnum, FairseqDataclass
from omegaconf import II

from fairseq_coopgan.decoding.das import DasSettings
from fairseq_coopgan.decoding.rerank import RerankSettings
from fairseq_coopgan.decoding.rounds import MctsSettings
from fairseq_coopgan.decoding.smc import SmcSettings
from fairseq_coopgan.errors import require

SEARCHES: Any = ChoiceEnum(["sample", "beam", "mcts", "smc", "das", "rerank"])
PICKS: Any = ChoiceEnum(["visits", "sample"])
BACKUPS: Any = ChoiceEnum(["max", "mean"])
POTENTIALS: Any = ChoiceEnum(["probability", "odds"])
RANKINGS: Any = ChoiceEnum(["discriminator", "ebm", "jsd", "consensus"])
CHOICES = {
    "search": SEARCHES,
    "mcts_pick": PICKS,
    "mcts_backup": BACKUPS,
    "smc_potential": POTENTIALS,
    "rerank_by": RANKINGS,
}
MAX_ROUNDS, MAX_CANDIDATES = 100_000, 4096


def option(default: Any, text: str) -> Any:
    return field(default=default, metadata={"help": text})


@dataclass
class CoopganConfig(FairseqDataclass):
    data: Optional[str] = option(None, "a folder made by `coopgan prepare` or fairseq-preprocess")
    source_lang: Optional[str] = field(
        default=None,
        metadata={"help": "needed if the folder has several pairs", "argparse_alias": "-s"},
    )
    target_lang: Optional[str] = field(
        default=None,
        metadata={"help": "needed if the folder has several pairs", "argparse_alias": "-t"},
    )
    max_source_positions: int = option(1024, "longer sources are cut")
    max_target_positions: int = option(1024, "longer targets are left out of training, else cut")

    valid_rows: int = option(1000, "how many rows validation decodes to choose checkpoint_best")
    valid_beam: int = option(5, "beam size of that decoding, with a source")
    valid_oracle: Optional[str] = option(None, "an oracle's .npz file: choose by NLL_oracle")

    search: Optional[SEARCHES] = option(None, "default: beam with a source, sample without")
    num_samples: Optional[int] = option(None, "how many texts to write without a source (1000)")
    output_file: Optional[str] = option(None, "write readable text here, a line for each input")
    search_memory: int = option(2048, "megabytes that a search aims to stay within")
    disc_constant: bool = option(False, "search with D = 1/2: the control for what D adds")

    mcts_rounds: int = option(50, "rounds for each token")
    mcts_c_puct: float = option(3.0, "weight of the generator's prior against D")
    mcts_top_k: int = option(50, "a node's candidates are its likeliest this many tokens")
    mcts_top_p: float = option(1.0, "... within this probability mass")
    mcts_backup: BACKUPS = option("max", "what a node keeps of the values below it")
    mcts_pick: Optional[PICKS] = option(
        None, "take the most visited token (default with a source), or draw in proportion to visits"
    )
    mcts_no_early_stop: bool = option(False, "run all rounds even when the leader is certain")

    smc_particles: int = option(8, "particles for each output")
    smc_potential: POTENTIALS = option("probability", "aim at p D, or at p D / (1 - D)")
    smc_exponent: float = option(1.0, "the power to which that potential is raised")

    das_candidates: int = option(10, "the likeliest extensions that D ranks at each step")
    das_alpha: float = option(1.0, "weight of log D beside log p")

    rerank_candidates: int = option(16, "whole texts drawn for each output")
    rerank_by: RANKINGS = option(
        "discriminator",
        "keep D's best, draw by D / (1 - D), keep the best JSD term, or the most like the others",
    )

    seed: int = II("common.seed")
    # transformer_lm reads these two from the task.
    tokens_per_sample: int = II("task.max_target_positions")
    add_bos_token: bool = option(False, "not supported")


def mcts_settings(cfg: CoopganConfig, has_source: bool) -> MctsSettings:
    require(cfg.mcts_top_k > 0, "--mcts-top-k must be positive")
    require(0 < cfg.mcts_top_p <= 1, "--mcts-top-p must be above 0 and at most 1")
    require(0 <= cfg.mcts_c_puct < float("inf"), "--mcts-c-puct must be 0 or more")
    return MctsSettings(
        rounds=count_option(cfg, "mcts_rounds", MAX_ROUNDS),
        c_puct=float(cfg.mcts_c_puct),
        top_k=int(cfg.mcts_top_k),
        top_p=float(cfg.mcts_top_p),
        mean_backup=str(cfg.mcts_backup) == "mean",
        sample=str(cfg.mcts_pick) == "sample" if cfg.mcts_pick else not has_source,
        early_stop=not cfg.mcts_no_early_stop,
    )


def smc_settings(cfg: CoopganConfig) -> SmcSettings:
    require(0 <= cfg.smc_exponent < float("inf"), "--smc-exponent must be 0 or more")
    uses_odds = str(cfg.smc_potential) == "odds"
    return SmcSettings(count_option(cfg, "smc_particles"), uses_odds, float(cfg.smc_exponent))


def das_settings(cfg: CoopganConfig, flags: Any) -> DasSettings:
    require(0 <= cfg.das_alpha < float("inf"), "--das-alpha must be 0 or more")
    penalty = 0.0 if flags.unnormalized else flags.lenpen
    return DasSettings(
        flags.beam, count_option(cfg, "das_candidates"), float(cfg.das_alpha), penalty
    )


def rerank_settings(cfg: CoopganConfig, flags: Any) -> RerankSettings:
    count = count_option(cfg, "rerank_candidates")
    return RerankSettings(count, str(cfg.rerank_by), corrects_length=not flags.unnormalized)


def count_option(cfg: Any, name: str, most: int = MAX_CANDIDATES) -> int:
    count = int(getattr(cfg, name))
    require(
        0 < count <= most,
        f"--{name.replace('_', '-')} must be from 1 to {most:,}",
    )
    return count
