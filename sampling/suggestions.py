"""Suggests expected facts for a question, from the passage of the manuals that answers it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from uuid import UUID, uuid5

from facts import is_checkable
from facts.statements import cells, statements
from knowledge.assistant import choose, extract
from knowledge.fact_locations import states, terms
from knowledge.models import Document, SearchIndex
from knowledge.search.ranking import Hit, SearchResults

MOST_SUGGESTIONS = 5
LONGEST_WORDS = 16

_CLAUSE_END = re.compile(r";|,? and then |, (?:and|or|then) | and (?=\w+ (?:the|an?) )")
_BULLET = re.compile(r"^\s*(?:\d+[.)]|[-*•])\s+")


@dataclass(frozen=True)
class Suggestion:
    hit: Hit
    facts: list[str]


def suggest(found: SearchResults) -> Suggestion | None:
    """None if no passage answers the question."""
    if not (best := choose(found)):
        return None
    # The first paragraph of an extract is its heading.
    passage = extract(best, found).partition("\n\n")[2]
    return Suggestion(best, facts_in(passage, source=best.text, question=found.query))


def manuals_stamp() -> UUID | None:
    """Changes whenever search would see other text or other vectors. None if nothing was ever ingested."""
    vectors = SearchIndex.objects.values_list("vectors_stamp", flat=True).first()
    return vectors and uuid5(vectors, str(list(Document.objects.order_by("pk").values_list("current"))))


def facts_in(passage: str, *, source: str, question: str) -> list[str]:
    """Short statements that add to the question and that the grader finds in the source, nearest the question first."""
    asked = terms(question)
    kept = [
        fact
        for fact in dict.fromkeys(_clauses(passage))
        if len(fact.split()) <= LONGEST_WORDS
        and "|" not in fact
        and terms(fact) - asked
        and is_checkable(fact)
        and states(fact, source, question)
    ]
    return sorted(kept, key=lambda fact: -len(asked & terms(fact)))[:MOST_SUGGESTIONS]


def _clauses(passage: str) -> Iterator[str]:
    for statement in statements(passage):
        if statement.header:
            row = [cell for cell in cells(statement.text) if cell]
            # A value means nothing without its name.
            parts = [f"{row[0]} {cell}" if cell[0].isdigit() else cell for cell in row[1:]]
        else:
            parts = _CLAUSE_END.split(_BULLET.sub("", statement.text))
        yield from (part.strip(" .!") for part in parts if not part.endswith(("?", ":")))
