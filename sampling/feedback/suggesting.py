"""Finds the passage that answers a reported question, and draws facts from it for a person to take or leave."""

import re
from collections.abc import Iterator

from django.db import transaction

from facts import is_checkable
from knowledge.assistant.choosing import choose
from knowledge.assistant.extracting import extract
from knowledge.models import Chunk, SearchIndex
from knowledge.search.searching import MAX_QUERY_CHARS, search
from sampling.models import Candidate, Complaint, Origin
from sampling.statements import cells, statements, states, terms

MOST = 5
LONGEST_WORDS = 16

_CLAUSE_END = re.compile(r";|,? and then |, (?:and|or|then) | and (?=\w+ (?:the|an?) )")
_BULLET = re.compile(r"^\s*(?:\d+[.)]|[-*•])\s+")


def suggest(complaint: Complaint) -> None:
    """Raises `Refused` if search can't be used."""
    question = complaint.query.text[:MAX_QUERY_CHARS]
    stamp = SearchIndex.objects.values_list("vectors_stamp", flat=True).first()
    chunk, facts = None, []
    if stamp and (best := choose(found := search(question, namespace=complaint.namespace))):
        chunk = Chunk.objects.get(pk=best.pk or 0)
        # The first paragraph of an extract is its heading.
        facts = facts_in(extract(best, found).partition("\n\n")[2], source=chunk.text, question=question)
    with transaction.atomic():
        Complaint.objects.filter(pk=complaint.pk).update(suggestions=facts, stamp=stamp)
        candidate = Candidate.objects.select_for_update().get(query=complaint.query)
        if chunk:
            candidate.cite(chunk)
        elif candidate.origin == Origin.FEEDBACK:
            candidate.drop_source()
        candidate.save()


def facts_in(passage: str, *, source: str, question: str) -> list[str]:
    """Short statements that add to the question and that the grader finds in the source, nearest the question first."""
    asked = terms(question)
    kept = [
        fact
        for fact in dict.fromkeys(_parts(passage))
        if len(fact.split()) <= LONGEST_WORDS
        and terms(fact) - asked
        and is_checkable(fact)
        and states(fact, source, question)
    ]
    return sorted(kept, key=lambda fact: -len(asked & terms(fact)))[:MOST]


def _parts(passage: str) -> Iterator[str]:
    for statement in statements(passage):
        if statement.header:
            row = [cell for cell in cells(statement.text) if cell]
            # A value means nothing without its name.
            parts = [f"{row[0]} {cell}" if cell[0].isdigit() else cell for cell in row[1:]]
        else:
            parts = _CLAUSE_END.split(_BULLET.sub("", statement.text))
        yield from (part.strip(" .!") for part in parts if not part.endswith(("?", ":")))
