"""Which rows go into which split."""

import random
from collections import defaultdict

from fairseq_coopgan.data.examples import Examples
from fairseq_coopgan.errors import require

CARVED_SHARE = 0.05
MAX_CARVED_ROWS = 5000


def without_blanks(examples: Examples, split: str) -> Examples:
    """A test row with a source keeps its place unless all of it is blank."""
    sources, targets = examples.sources, examples.targets
    if sources is None:
        kept = [i for i, target in enumerate(targets) if target]
    elif split != "test":
        kept = [i for i, target in enumerate(targets) if target and sources[i]]
    elif any(targets):
        kept = [i for i, target in enumerate(targets) if target or sources[i]]
    else:  # a file of sources alone: its blank lines are inputs too
        return examples
    return examples if len(kept) == len(examples) else examples.select(kept)


def carve(train: Examples, names: list[str], seed: int) -> dict[str, Examples]:
    """Move a random part of `train` to each named split. Rows with one source stay together."""
    if not names:
        return {"train": train}
    groups = _groups(train)
    count = len(train) if groups is None else len(groups)
    require(
        count > len(names),
        f"--train has {count} usable {'lines' if groups is None else 'different sources'}; "
        f"at least {len(names) + 1} are needed to carve {' and '.join(names)} from it, "
        "and a useful model needs thousands",
    )
    size = max(1, int(count * min(CARVED_SHARE, MAX_CARVED_ROWS / len(train))))
    drawn = random.Random(seed).sample(range(count), size * len(names))
    splits, carved = {}, set()
    for number, name in enumerate(names):
        part = drawn[number * size : (number + 1) * size]
        rows = sorted(part if groups is None else (i for group in part for i in groups[group]))
        splits[name] = train.select(rows)
        carved.update(rows)
    return {"train": train.select([i for i in range(len(train)) if i not in carved]), **splits}


def _groups(examples: Examples) -> list[list[int]] | None:
    if examples.sources is None:
        return None
    keys = examples.sources
    if examples.records and examples.records[0].answer_span:
        keys = [record.fields["context"] for record in examples.records]
    groups = defaultdict(list)
    for i, key in enumerate(keys):
        groups[key].append(i)
    return list(groups.values())
