"""When the generator learns, told by the number of updates that D has had."""

from typing import Any, NamedTuple

from fairseq_coopgan.errors import require

NEVER = 1 << 62


class Schedule(NamedTuple):
    warmup: int = 0
    steps: int = 1

    @classmethod
    def of(cls, criterion_cfg: Any) -> "Schedule":
        require(criterion_cfg.disc_steps > 0, "--disc-steps must be positive")
        require(criterion_cfg.disc_warmup >= 0, "--disc-warmup cannot be negative")
        warmup = NEVER if criterion_cfg.gcn_freeze_generator else criterion_cfg.disc_warmup
        return cls(warmup, criterion_cfg.disc_steps)

    def generator_learns(self, updates: int) -> bool:
        return updates >= self.warmup and (updates - self.warmup) % self.steps == 0

    def generator_updates(self, updates: int) -> int:
        return (updates - self.warmup) // self.steps
