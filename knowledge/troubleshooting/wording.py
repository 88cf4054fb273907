"""The words and terms of what a technician says, keyed as search keys them, and what a question asks."""

import re

from facts.languages import ENGLISH, Language, guess_language, wordset
from facts.negation import has_negation, with_not_spelled_out
from facts.sentences import split_sentences
from knowledge.search.keywords import keys, spaced_codes, words

ASKING = wordset("what which how when where who")

_FAULTS = wordset(
    """blocked clogged obstructed dirty loose slack broken bad faulty damaged worn blown dead cracked leaking stuck
    jammed seized bent kinked corroded burnt tripped empty missing weak wrong noisy slowly backwards error warning
    alarm"""
)

_ISNT_IT = re.compile(r"^(?:(can)(?:['’]t|not)|(won)['’]t|(\w+)n['’]t)\b", re.I)
_TAG = re.compile(r", (?:\w+n['’]t|is|are|does|do|has|can) (?:it|they|there)(?: not)?(?=\?)|,? or not(?=\?)", re.I)
# A denial in a condition doesn't reverse the question: “Does it stall when it isn't warm?”
_CONDITION = re.compile(r"(?<=\w),? (?:when|if|while|unless|until|although|such as)\b.*", re.I)
_CONDITION_FIRST = re.compile(r"^(?:when|if|while|unless|with)\b[^,]*, (?=\w)", re.I)
_OPPOSITES = (
    "blocked clogged plugged obstructed dirty / clear clean free",
    "loose slack / tight secure firm",
    "open / closed shut",
    "hot warm / cold cool",
    "high above / low below flat weak",
    "strong / weak",
    "neutral / gear",
    "wet / dry",
    "full / empty",
    "present / absent missing",
    "connected / unplugged",
    "enabled / disabled",
    "correct right / wrong",
    "working good fine okay ok intact normal / broken bad faulty damaged worn blown dead failed",
)
_REVERSED = re.compile(
    r"^(?:un(?!der|i[tofv]|til|less)|dis(?!play|c$|k$|t)|mis(?!s)|in(?=suff|corr|act|adeq|oper)|im(?=prop)|ab(?=norm))(?=\w{4})"
)


def plain_words(text: str) -> list[str]:
    return words(with_not_spelled_out(text))


def terms_of(text: str, language: Language | None = None) -> frozenset[str]:
    """The stems of its content words, without negations."""
    language = language or guess_language(text)
    found = [word for word in plain_words(text) if word not in language.negators] + spaced_codes(text)
    return frozenset(key for word in found for key in keys(word, language))


def english_terms(text: str) -> frozenset[str]:
    return terms_of(text, ENGLISH)


def sentences(text: str) -> list[str]:
    return [sentence for sentence in split_sentences(text) if plain_words(sentence)]


def asks(sentence: str) -> bool:
    first = plain_words(sentence)[0]
    # “When I start it, it stalls” is not a question.
    return sentence.endswith("?") or (first in ASKING and first != "when")


def names_a_fault(text: str) -> bool:
    return not english_terms(text).isdisjoint(english_terms(" ".join(_FAULTS)))


def as_positive(question: str) -> str:
    """“Isn't it on?” and “It is on, isn't it?” are answered like “Is it on?”, so their “not” is dropped."""
    opened = _ISNT_IT.sub(lambda found: "Will" if found[2] else found[1] or found[3], question)
    return _TAG.sub("", opened)


def main_clause(sentence: str) -> str:
    return _CONDITION.sub("", _CONDITION_FIRST.sub("", sentence))


def denies(sentence: str, language: Language | None = None) -> bool:
    return has_negation(main_clause(sentence), language)


def reversed_words(text: str) -> str:
    """What its words reverse by a prefix: “connected” for “disconnected”."""
    return " ".join(_REVERSED.sub("", word) for word in plain_words(text) if _REVERSED.match(word))


def are_opposed(first: str, second: str) -> bool:
    """Whether one has a word that is the opposite of a word of the other, leaving “not” aside."""
    for one, other in ((first, second), (second, first)):
        if (english_terms(reversed_words(one)) - english_terms(reversed_words(other))) & english_terms(other):
            return True
    if {_last_word(first), _last_word(second)} == {"on", "off"}:
        return True
    return any((_sides(first, pair), _sides(second, pair)) in (({0}, {1}), ({1}, {0})) for pair in _OPPOSITES)


def _sides(text: str, pair: str) -> set[int]:
    """Which of two opposite states the text names. “Unblocked” names the one that “blocked” doesn't."""
    plain, turned = english_terms(text), english_terms(reversed_words(text))
    states = [english_terms(side) for side in pair.split("/")]
    return {at for at in (0, 1) if plain & states[at]} or {1 - at for at in (0, 1) if turned & states[at]}


def _last_word(text: str) -> str:
    return "".join(plain_words(text)[-1:])
