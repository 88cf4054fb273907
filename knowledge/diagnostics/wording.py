"""What a technician's sentence is about, and whether it asks, denies or affirms."""

import re

from facts.languages import ENGLISH, Language, guess_language, wordset
from knowledge.search.words import keys, spaced_codes, words

_CONTRACTED = re.compile(r"\b(?:won|can|(\w+)n)['’]t\b", re.IGNORECASE)
_SENTENCE = re.compile(r"(?:[^.!?\n]|\.(?=\d))+[.!?]*")
ASKING = wordset("what which how when where who")


def plain_words(text: str) -> list[str]:
    return words(_CONTRACTED.sub(r"\1 not", text))


def terms_of(text: str, language: Language | None = None) -> frozenset[str]:
    """The stems of its content words, less those that deny."""
    language = language or guess_language(text)
    found = [word for word in plain_words(text) if word not in language.negators] + spaced_codes(text)
    return frozenset(key for word in found for key in keys(word, language))


def english_terms(text: str) -> frozenset[str]:
    return terms_of(text, ENGLISH)


def denies(text: str, language: Language | None = None) -> bool:
    said = set(plain_words(text))
    return bool(said & (language or guess_language(text)).negators or "unable" in said)


def sentences(text: str) -> list[str]:
    return [sentence.strip() for sentence in _SENTENCE.findall(text) if plain_words(sentence)]


def asks(sentence: str) -> bool:
    first = plain_words(sentence)[0]
    # “When I start it, it stalls” tells.
    return sentence.endswith("?") or (first in ASKING and first != "when")
