"""Whether two questions ask the same thing, or are near enough to be one topic.

Embeddings put “left” close to “right”, so a comparison of the words can overrule them.
"""

import re
from functools import lru_cache
from itertools import pairwise

from facts import quantities, read
from facts.languages import ENGLISH, wordset
from facts.negation import has_negation
from facts.vocabulary import ACTIONS, GENERIC, NAMING, PARTS, key_of, opposites
from integrations.embeddings import LOCAL_MODEL, model_name
from knowledge.fact_locations import terms
from knowledge.search.keywords import words

# `bench.paraphrases` measures the local ones. Other models' scales are unknown, and some give unrelated texts 0.8.
LOCAL_THRESHOLD = 0.85
OTHER_THRESHOLD = 0.95
LOCAL_NEAR = 0.75
OTHER_NEAR = 0.9
LOCAL_RELATED = 0.5
OTHER_RELATED = 0.8

_LETTER = re.compile(r"(?<=[^\W\d] )(?!I\b)[A-Z]\b(?!['\u2019-])")
_ASKS_FOR = wordset("why where when who")
_FILLER = (GENERIC - ACTIONS - NAMING) | ENGLISH.stop_words
_SEQUENCE = {"before": "after", "after": "before", "over": "under", "under": "over", "in": "out", "out": "in"}


def differ(first: str, second: str) -> bool:
    """True if they differ in a number, unit, code or negation, use opposites, or name different things."""
    return conflict(first, second) or _swaps_a_word(first, second)


def conflict(first: str, second: str) -> bool:
    """As `differ`, but either may use words that the other lacks, as long as they don't name another thing."""
    if particulars(first) != particulars(second):
        return True
    ours, theirs = words(first), words(second)
    asked = [_ASKS_FOR.intersection(some[:1]) for some in (ours, theirs)]
    if all(asked) and asked[0] != asked[1]:
        return True
    return _opposes(ours, theirs) or _opposes(theirs, ours) or names_another(first, second)


def is_same(first: str, second: str, cosine: float) -> bool:
    """Close enough for one query to stand for both."""
    return cosine >= (LOCAL_THRESHOLD if model_name() == LOCAL_MODEL else OTHER_THRESHOLD) and not differ(first, second)


def is_near(first: str, second: str, cosine: float) -> bool:
    """Close enough to be one topic."""
    return cosine >= near_threshold() and not conflict(first, second)


def is_related(first: str, second: str, cosine: float) -> bool:
    """Close enough to be one topic only with other evidence, such as the same bad answer."""
    least = LOCAL_RELATED if model_name() == LOCAL_MODEL else OTHER_RELATED
    return cosine >= least and particulars(first) == particulars(second)


def near_threshold() -> float:
    return LOCAL_NEAR if model_name() == LOCAL_MODEL else OTHER_NEAR


@lru_cache(maxsize=4096)
def particulars(text: str) -> tuple[object, ...]:
    """A question's amounts, codes, letters and negation. Questions that ask the same agree in all of them."""
    amounts = [(one.value, one.high, one.unit) for one in quantities(read(text))]
    figures = [word.replace("-", "") for word in words(text) if any(map(str.isdigit, word))]
    # “12V” and “12 V” are one amount, and “E-42” and “e42” one code.
    codes = [re.sub(r"(?<=\d)[a-z]+$", "", word) if amounts else word for word in figures]
    negated = has_negation(text.replace("-", " ")) or "without" in words(text)
    return amounts, codes, _LETTER.findall(text) if not text.isupper() else [], negated


def _opposes(ours: list[str], theirs: list[str]) -> bool:
    own, other = set(map(key_of, ours)), set(map(key_of, theirs))
    return any(
        (opposites(word, key_of(word)) | {_SEQUENCE.get(word)}) & (other - own)
        for word in ours
        if key_of(word) not in other
    )


def _swaps_a_word(first: str, second: str) -> bool:
    """True if each names a thing or an action that the other lacks, such as “fuel filter” and “oil filter”."""
    ours, theirs = (terms(text) - _FILLER for text in (first, second))
    # One added word is enough where it names another part: the pump's relay isn't the pump.
    return bool((ours - theirs and theirs - ours) or (ours ^ theirs) & PARTS)


def names_another(first: str, second: str) -> bool:
    """True if they name different parts, or put different words before one noun: “gear oil” and “engine oil”."""
    ours, theirs = terms(first) - terms(second), terms(second) - terms(first)
    if ours & PARTS and theirs & PARTS:
        return True
    return not _nouns_after(ours, first).isdisjoint(_nouns_after(theirs, second))


def _nouns_after(modifiers: frozenset[str], text: str) -> set[str]:
    keys = [key_of(word) for word in words(text)]
    named = terms(text) - _FILLER
    return {noun for word, noun in pairwise(keys) if word in modifiers & named and noun in terms(text)}
