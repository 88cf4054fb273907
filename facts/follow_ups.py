"""Says what a follow-up such as “and the rear?” asks about."""

import re
from collections.abc import Sequence
from functools import lru_cache

from facts.vocabulary import key_of, opposites

EARLIER_TURNS = 3
# The entailment model reads only the last 40 words of a query.
EARLIER_WORDS = 25

_WORD = re.compile(r"\w+(?:[-./]\w+)*")
_GOES_ON = re.compile(r"\W*(?:and|or|but|also|then|(?:what|how) about|what if|same for)\b", re.IGNORECASE)
_POINTS_BACK = re.compile(r"\b(?:it|its|that|this|they|them|those|these|one)\b", re.IGNORECASE)
_SHORT_WORDS = 8


def is_follow_up(query: str) -> bool:
    """Whether an English question leans on the one before it. In a chat, many start a new subject."""
    return bool(_GOES_ON.match(query) or (len(query.split()) <= _SHORT_WORDS and _POINTS_BACK.search(query)))


def in_context(query: str, earlier: Sequence[str]) -> str:
    """The query, and after it in brackets the user's earlier questions, less the words that later ones replace.

    “And the rear?” after “How tight is the front nut?” gives “And the rear? (How tight is the nut?)”. With “front”
    left in, an answer about the front would seem to be on the subject.
    """
    return _in_context(query, tuple(earlier[-EARLIER_TURNS:])) if earlier else query


@lru_cache(maxsize=256)
def _in_context(query: str, earlier: tuple[str, ...]) -> str:
    kept: list[str] = []
    for turn in reversed(earlier):
        words = _without_replaced(turn.split()[-EARLIER_WORDS:], later=" ".join([*kept, query]))
        if kept and len(kept) + len(words) > EARLIER_WORDS:
            break
        kept = words + kept
    return f"{query} ({' '.join(kept)})" if kept else query


def _without_replaced(words: list[str], *, later: str) -> list[str]:
    said = set(_WORD.findall(later.lower()))
    replaced = {key for word in said for key in opposites(word, key_of(word))} - set(map(key_of, said))
    shapes = {_shape(word) for word in said if any(map(str.isdigit, word))}

    def is_replaced(word: str) -> bool:
        return key_of(word) in replaced or (word not in said and _shape(word) in shapes)

    return [word for word in words if not any(map(is_replaced, _WORD.findall(word.lower())))]


def _shape(word: str) -> str:
    """F115 and F150 have one shape, so the one replaces the other. A year doesn't replace either."""
    return re.sub(r"\d+", "0", word)
