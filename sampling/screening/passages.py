"""The passage of the manuals that an answer is compared with, and the short statements that it must not contradict."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from facts import is_checkable
from facts.statements import cells, statements
from knowledge.assistant import choose, extract
from knowledge.fact_locations import states, terms
from knowledge.search.ranking import Hit, SearchResults

MOST_FACTS = 5
LONGEST_WORDS = 16

_CLAUSE_END = re.compile(r";|,? and then |, (?:and|or|then) | and (?=\w+ (?:the|an?) )")
_BULLET = re.compile(r"^\s*(?:\d+[.)]|[-*•])\s+")


@dataclass(frozen=True)
class Passage:
    hit: Hit
    facts: list[str]


def passage_for(found: SearchResults) -> Passage | None:
    """None if no passage answers the question."""
    if not (best := choose(found)):
        return None
    # The first paragraph of an extract is its heading.
    passage = extract(best, found).partition("\n\n")[2]
    return Passage(best, facts_in(passage, source=best.text, question=found.query))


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
    return sorted(kept, key=lambda fact: -len(asked & terms(fact)))[:MOST_FACTS]


def _clauses(passage: str) -> Iterator[str]:
    for statement in statements(passage):
        if statement.header:
            row = [cell for cell in cells(statement.text) if cell]
            # A value means nothing without its name.
            parts = [f"{row[0]} {cell}" if cell[0].isdigit() else cell for cell in row[1:]]
        else:
            parts = _CLAUSE_END.split(_BULLET.sub("", statement.text))
        yield from (part.strip(" .!") for part in parts if not part.endswith(("?", ":")))
