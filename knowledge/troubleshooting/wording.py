"""The words and terms of what a technician says, keyed as search keys them, and whether a sentence is a question."""

from facts.languages import ENGLISH, Language, guess_language, wordset
from facts.negation import with_not_spelled_out
from facts.sentences import split_sentences
from knowledge.search.keywords import keys, spaced_codes, words

ASKING = wordset("what which how when where who")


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
