"""Finds a fact in a passage of a document. Sampling and diagnosis each choose which passages to look in."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import facts
from core.text import one_line

# The same chunks are read for one fact after another.
read = lru_cache(maxsize=1024)(facts.read)


@dataclass(frozen=True)
class PassageMatch:
    """What one passage says about a fact."""

    reading: facts.Reading
    verdict: facts.Verdict

    @property
    def words(self) -> str:
        """The words that decided the verdict."""
        return self.reading.text[slice(*self.verdict.span)] if self.verdict.span else ""

    @property
    def quote(self) -> str:
        """The whole sentences or table rows that hold those words."""
        start, end = self.verdict.span or (0, 0)
        touched = [one for one in self.reading.sentences if one.start < end and start < one.end]
        return self.reading.text[touched[0].start : touched[-1].end] if touched else ""


def find_fact(fact: str | Sequence[str], text: str, *, heading: str = "", query: str = "") -> PassageMatch:
    """`fact` may be several wordings. The text need not repeat the words of `heading` or `query`."""
    reading = read(headed(heading, text))
    return PassageMatch(reading, facts.check_fact(fact, reading, query=query))


def states(fact: str | Sequence[str], text: str, query: str = "", *, heading: str = "") -> bool:
    return find_fact(fact, text, heading=heading, query=query).verdict.met


def headed(title: str, text: str) -> str:
    """The text under its title, as Markdown. The fact rules apply a heading's words to the sentences under it."""
    return f"# {one_line(title, 1000)}\n\n{text}" if title else text


def subject_terms(fact: str) -> frozenset[str]:
    """The fact's terms besides its values. "27 Nm" has none, so only a query can tell which 27 Nm is meant."""
    for value in quantities(fact):
        start, end = value.span
        fact = fact[:start] + " " * (end - start) + fact[end:]
    return terms(fact)


@lru_cache(maxsize=4096)
def terms(text: str) -> frozenset[str]:
    return frozenset(facts.terms(text))


@lru_cache(maxsize=4096)
def quantities(text: str) -> tuple[facts.Quantity, ...]:
    return tuple(facts.quantities(read(text)))
