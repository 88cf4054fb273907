"""Finds the passage that answers a reported question, and draws facts from it for a person to take or leave."""

import re
from collections.abc import Iterator

from django.db import transaction

from facts import check_fact, is_checkable, read, terms
from knowledge.assistant.choosing import choose
from knowledge.assistant.extracting import extract
from knowledge.models import Chunk, SearchIndex
from knowledge.search.searching import MAX_QUERY_CHARS, search
from sampling.models import Candidate, Complaint

MOST = 5
LONGEST_WORDS = 16

_TABLE_HEAD = re.compile(r"^\|.*\n\|[-:| ]+$", re.MULTILINE)
_BREAK = re.compile(r"(?<=[^\d\s][.!?])\s+|(?<=\d[.!?])\s+(?=[A-Z])|[;。]|,? and then |, (?:and|or|then) ")
_BULLET = re.compile(r"^\s*(?:\d+[.)]|[-*•>#]+)\s+")
_MARKUP = re.compile(r"[*`]|!?\[|\]\([^)]*\)|\]")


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
            candidate.save()


def facts_in(passage: str, *, source: str, question: str) -> list[str]:
    """Short statements that add to the question and that the grader finds in the source, nearest the question first."""
    asked, reading = set(terms(question)), read(source)
    kept = [
        fact
        for fact in dict.fromkeys(_statements(passage))
        if len(fact.split()) <= LONGEST_WORDS
        and set(terms(fact)) - asked
        and is_checkable(fact)
        and check_fact(fact, reading, query=question).met
    ]
    return sorted(kept, key=lambda fact: -len(asked.intersection(terms(fact))))[:MOST]


def _statements(passage: str) -> Iterator[str]:
    for block in re.split(r"\n(?=\s*(?:\n|\||\d+[.)] |[-*•] ))", _TABLE_HEAD.sub("", passage)):
        line = " ".join(_MARKUP.sub("", _BULLET.sub("", block)).split())
        if line.startswith("|"):
            cells = [cell.strip() for cell in line.strip("|").split("|") if cell.strip()]
            # A value means nothing without its name.
            is_value = len(cells) > 1 and cells[1][0].isdigit()
            parts = [f"{cells[0]} {cell}" for cell in cells[1:]] if is_value else cells[1:]
        else:
            parts = _BREAK.split(line)
        yield from (part.strip(" .!") for part in parts if not part.rstrip().endswith(("?", ":")))
