"""The built-in corpus: English from a small grammar, so that grammaticality is exact.

The subject's number governs the verb and a closing pronoun, across phrases that hold nouns of
either number: `the old pilots near the baker who likes the cooks have lost their keys .`
"""

import random
import re

CORPUS_ROWS = 20_000
NOUNS = [
    "baker",
    "pilot",
    "farmer",
    "doctor",
    "singer",
    "teacher",
    "sailor",
    "painter",
    "driver",
    "dancer",
    "lawyer",
    "writer",
    "student",
    "nurse",
    "cook",
    "guard",
    "poet",
    "judge",
    "clerk",
    "tailor",
]
ADJECTIVES = ["old", "young", "tall", "quiet", "clever", "tired", "proud", "kind", "busy", "polite"]
PREPOSITIONS = ["near", "behind", "beside", "with"]
VERBS = ["like", "know", "help", "trust", "follow", "admire"]
PARTICIPLES = ["lost", "found", "sold", "packed", "hidden", "forgotten"]
THINGS = ["keys", "books", "tools", "maps", "letters", "boots", "tickets", "notes"]

# Singular, then plural.
DETERMINERS = (["the", "this", "that", "every"], ["the", "these", "those", "some"])
AUXILIARIES = ("has", "have")
PRONOUNS = (["his", "her"], ["their"])


def sentences(count: int, seed: int = 1) -> list[str]:
    rng = random.Random(seed)
    return [_sentence(rng) for _ in range(count)]


def _sentence(rng: random.Random) -> str:
    plural = rng.randrange(2)
    words = _noun_phrase(rng, plural)
    for _ in range(rng.randrange(1, 3)):
        inner = rng.randrange(2)
        words += [rng.choice(PREPOSITIONS), *_noun_phrase(rng, inner)]
    if rng.random() < 0.5:
        words += [
            "who",
            rng.choice(VERBS) + "s" * (not inner),
            *_noun_phrase(rng, rng.randrange(2)),
        ]
    words += [AUXILIARIES[plural], rng.choice(PARTICIPLES), rng.choice(PRONOUNS[plural])]
    return " ".join([*words, rng.choice(THINGS), "."])


def _noun_phrase(rng: random.Random, plural: int) -> list[str]:
    adjectives = [rng.choice(ADJECTIVES)] if rng.random() < 0.4 else []
    return [rng.choice(DETERMINERS[plural]), *adjectives, rng.choice(NOUNS) + "s" * plural]


def _language() -> re.Pattern[str]:
    def one_of(words: list[str]) -> str:
        return f"(?:{'|'.join(words)})"

    phrase = [
        f"{one_of(DETERMINERS[n])} (?:{one_of(ADJECTIVES)} )?{one_of(NOUNS)}{'s' * n}"
        for n in (0, 1)
    ]
    clause = [
        f"{phrase[n]}(?: who {one_of(VERBS)}{'s' * (1 - n)} {one_of(phrase)})?" for n in (0, 1)
    ]
    place = one_of(PREPOSITIONS)
    middle = f"(?:{place} {one_of(phrase)} )?{place} {one_of(clause)}"
    whole = [
        f"{phrase[n]} {middle} {AUXILIARIES[n]} {one_of(PARTICIPLES)} {one_of(PRONOUNS[n])}"
        for n in (0, 1)
    ]
    return re.compile(rf"{one_of(whole)} {one_of(THINGS)} \.")


_LANGUAGE = _language()


def is_grammatical(sentence: str) -> bool:
    """Whether the grammar can produce it."""
    return _LANGUAGE.fullmatch(sentence) is not None
