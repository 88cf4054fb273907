"""Reads a query: its terms and codes, and what the tuning adds to them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from facts.languages import ENGLISH, Language, guess_language
from knowledge.search.corpus import Corpus
from knowledge.search.words import code_key, is_code, keys, words
from knowledge.tuning.document import Association, FaultCode, Tuning

# A part number typed with spaces has at most this many groups.
MAX_GROUPS = 4


@dataclass(frozen=True)
class Term:
    word: str
    keys: frozenset[str]  # its stem in each language of the manuals, since a query is too short to tell its own
    is_code: bool = False


@dataclass(frozen=True)
class Expansion:
    """An entry of the tuning that applies: the query's terms that called for it, and the terms that it adds."""

    entry: Association | FaultCode
    cause: frozenset[str]
    text: str
    terms: tuple[Term, ...]


@dataclass(frozen=True)
class Parsed:
    terms: tuple[Term, ...]
    expansions: tuple[Expansion, ...]
    text: str  # what is embedded


class Parser:
    def __init__(self, corpus: Corpus, tuning: Tuning) -> None:
        self.corpus = corpus
        self.languages = tuple(corpus.languages) or (ENGLISH,)
        self.codes, self.associations = _tables(tuning, self.languages)

    def parse(self, query: str) -> Parsed:
        terms = self.terms(query)
        held = frozenset().union(*(term.keys for term in terms))
        expansions = []
        for entry in dict.fromkeys(entry for key in sorted(held) for entry in self.associations.get(key, ())):
            needed = self.terms(entry.term)
            if needed and all(term.keys & held for term in needed):
                cause = frozenset(term.word for term in terms if any(term.keys & other.keys for other in needed))
                expansions.append(Expansion(entry, cause, entry.expansion, self.terms(entry.expansion)))
        for term in terms:
            if term.is_code and (code := self.codes.get(code_key(term.word))):
                expansions.append(Expansion(code, frozenset([term.word]), code.meaning, self.terms(code.meaning)))
        return Parsed(terms, tuple(expansions), " ".join([query, *(added.text for added in expansions)]).strip())

    def terms(self, text: str) -> tuple[Term, ...]:
        language = guess_language(text)
        found: dict[frozenset[str], Term] = {}
        for term in self._read(words(text)):
            # A small word of the query's own language is left out, though it may be a word in another.
            if term.keys and (term.is_code or keys(term.word, language)):
                found.setdefault(term.keys, term)
        return tuple(found.values())

    def _read(self, left: list[str]) -> Iterator[Term]:
        while left:
            size = next((size for size in range(MAX_GROUPS, 0, -1) if self._is_known_code(left[:size])), 0)
            size = min(size, len(left))
            word, left = " ".join(left[: size or 1]), left[size or 1 :]
            if size or is_code(word):
                yield Term(word, frozenset([code_key(word)]), is_code=True)
                # In “USB 3”, the word still counts by itself.
                lead = word.split()[0]
                if size > 1 and len(lead) > 1 and lead.isalpha() and lead in self.corpus:
                    yield Term(lead, _stems(lead, self.languages))
            else:
                whole = Term(word, _stems(word, self.languages))
                if "-" not in word or any(key in self.corpus for key in whole.keys):
                    yield whole
                if "-" in word:
                    yield from (Term(part, _stems(part, self.languages)) for part in word.split("-"))

    def _is_known_code(self, group: list[str]) -> bool:
        """Whether these words, put together, are a code of the tuning or the manuals: “E 102” for E-102."""
        key = "".join(group).replace("-", "")
        is_small_word = len(group[0]) > 1 and group[0] in ENGLISH.stop_words
        return key in self.codes or (not is_small_word and is_code(key) and key in self.corpus)


def _stems(word: str, languages: Sequence[Language]) -> frozenset[str]:
    return frozenset(spelling[0] for language in languages if (spelling := keys(word, language)))


@lru_cache(maxsize=32)
def _tables(
    tuning: Tuning, languages: tuple[Language, ...]
) -> tuple[dict[str, FaultCode], dict[str, list[Association]]]:
    """Fault codes by their key, and associations by each of their words, so that a query meets few of them."""
    associations: dict[str, list[Association]] = {}
    for entry in tuning.ontology:
        own = {key for word in words(entry.term) for language in languages for key in keys(word, language)}
        for key in own | {code_key(entry.term)}:
            associations.setdefault(key, []).append(entry)
    return {code_key(entry.code): entry for entry in tuning.fault_codes}, associations
