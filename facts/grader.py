"""Verdicts on facts, by whole words and whole numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import Stemmer

from facts.verdicts import Finding, Verdict

VERSION = 1
_WORD = re.compile(r"\d+(?:\.\d+)?|[^\W\d_]+")
_HIDDEN = re.compile(r"<think>.*?(?:</think>|\Z)|\[\d{1,3}\]", re.S)
_REFUSAL = re.compile(r"(?:n't|not) (?:know|find|cover)", re.I)
_ARTICLES = {"a", "an", "the"}


@dataclass(frozen=True)
class Reading:
    text: str
    terms: tuple[str, ...]


def terms(text: str) -> list[str]:
    return Stemmer.Stemmer("english").stemWords([w for w in _WORD.findall(text.casefold()) if w not in _ARTICLES])


def read(answer: str) -> Reading:
    return Reading(answer, tuple(terms(_HIDDEN.sub(" ", answer))))


def is_checkable(fact: str) -> bool:
    return bool(terms(fact))


def check_fact(alternatives: str | Sequence[str], reading: Reading, *, query: str = "") -> Verdict:
    for fact in [alternatives] if isinstance(alternatives, str) else alternatives:
        if is_checkable(fact) and set(terms(fact)) <= set(reading.terms):
            return Verdict(Finding.MET, "the answer states it", (0, len(reading.text)))
    return Verdict(Finding.MISSING, "the answer doesn't state it")


def check_forbidden(alternatives: str | Sequence[str], reading: Reading) -> Verdict:
    return check_fact(alternatives, reading)


def is_refusal(reading: Reading) -> Verdict:
    if found := _REFUSAL.search(reading.text):
        return Verdict(Finding.MET, "the answer abstains", found.span())
    return Verdict(Finding.MISSING, "the answer doesn't abstain")
