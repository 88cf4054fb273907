"""Feedback: stores each rating once, and turns a thumbs-down into a pending query.

A job then groups the query with an earlier paraphrase, or finds the passage that answers it and suggests facts.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from django.db import transaction
from django.db.models import F, OuterRef, Q, Subquery
from django.db.models.functions import Now
from pydantic import AfterValidator, AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field

from evals.domain.spec import MAX_ITEMS, Label, QuerySpec, Status, digest, filled
from evals.models import Query
from facts import is_checkable
from facts.statements import cells, statements
from integrations.provider import ModelUnavailable
from jobs.leases import work_through
from jobs.queue import Job
from knowledge.assistant import choose, extract
from knowledge.fact_locations import states, terms
from knowledge.models import Chunk, SearchIndex
from knowledge.search.searcher import MAX_QUERY_CHARS, search
from sampling.candidates import already_asked, propose
from sampling.history import ChatLog, before, mask_history
from sampling.masking import mask
from sampling.models import Candidate, Complaint, Feedback, Origin
from sampling.paraphrases import group
from sampling.traffic.turns import MAX_ANSWER_CHARS, mask_tags
from tenants.models import Namespace
from tenants.scoping import across_namespaces

MOST_SUGGESTIONS = 5
LONGEST_WORDS = 16

_CLAUSE_END = re.compile(r";|,? and then |, (?:and|or|then) | and (?=\w+ (?:the|an?) )")
_BULLET = re.compile(r"^\s*(?:\d+[.)]|[-*•])\s+")

JOB = Job("feedback")


class Rating(BaseModel):
    model_config = ConfigDict(frozen=True, str_strip_whitespace=True, coerce_numbers_to_str=True)

    id: str = Field(min_length=1, max_length=200, description="Yours. A rating whose id was seen changes nothing.")
    query: Annotated[str, Field(max_length=MAX_QUERY_CHARS), AfterValidator(filled)]
    answer: str | None = Field(None, max_length=MAX_ANSWER_CHARS, description="The answer that was rated.")
    rating: Annotated[Literal["up", "down"], BeforeValidator(lambda word: str(word).strip().lower())]
    comment: str | None = Field(None, max_length=MAX_QUERY_CHARS)
    history: ChatLog = Field((), description="The turns before the query.")
    tags: Annotated[list[Label], Field(max_length=MAX_ITEMS)] | Label | None = None
    trace_id: Label | None = Field(None, validation_alias=AliasChoices("trace_id", "traceId"))

    @property
    def earlier(self) -> list[Any]:
        return before(self.query, self.answer or "", self.history)


@dataclass(frozen=True)
class Receipt:
    id: str
    created: bool
    query_id: str | None


def receive(*, namespace: Namespace, ratings: Sequence[Rating], actor: str) -> list[Receipt]:
    """Stores all the ratings or none. A thumbs-down on a question that is already a query counts for that query."""
    rows = [_masked(namespace, rating) for rating in ratings]
    with transaction.atomic():
        namespace.lock()
        stored = {row.key: row for row in Feedback.objects.filter(key__in=[row.key for row in rows])}
        receipts, new = [], []
        for rating, row in zip(ratings, rows, strict=True):
            first = stored.setdefault(row.key, row)
            if first is row:
                row.query = _query_for(row, rating, actor) if rating.rating == "down" else None
                new.append(row)
            receipts.append(Receipt(rating.id, first is row, str(first.query_id) if first.query_id else None))
        Feedback.objects.bulk_create(new)
    return receipts


def _masked(namespace: Namespace, rating: Rating) -> Feedback:
    row = Feedback(namespace=namespace, key=digest(rating.id))
    if rating.rating == "down":
        row.question = mask(rating.query)
        row.rejected_answer, row.comment = mask(rating.answer or ""), mask(rating.comment or "")
        row.history, row.tags = mask_history(rating.earlier), mask_tags(rating.tags)
        row.trace_id = mask(rating.trace_id or "")
    return row


def _query_for(row: Feedback, rating: Rating, actor: str) -> Query:
    # A query that a person wrote may hold the very number that was masked.
    is_masked = (rating.query, rating.earlier) != (row.question, row.history)
    if is_masked and (known := already_asked(QuerySpec(query=rating.query, history=rating.earlier))):
        return known
    spec = QuerySpec(query=row.question, history=row.history, type="troubleshooting", tags=row.tags)
    query, is_new = propose(namespace=row.namespace, spec=spec, origin=Origin.FEEDBACK, actor=actor)
    if is_new:
        Complaint.objects.create(namespace=row.namespace, query=query, question=query.text)
        JOB.enqueue()
    return query


def follow_up() -> None:
    _reopen_outdated()
    work_through(JOB, Complaint, _group_or_suggest)


def _reopen_outdated() -> None:
    """Queues again the complaints in the inbox whose suggestions are older than the documents."""
    with across_namespaces():
        latest = SearchIndex.objects.filter(namespace=OuterRef("namespace")).values("vectors_stamp")
        done = Complaint.objects.filter(state=Complaint.State.DONE, query__status=Status.PENDING)
        indexed = done.annotate(latest=Subquery(latest)).filter(latest__isnull=False)
        outdated = indexed.filter(Q(stamp=None) | ~Q(stamp=F("latest")))
        outdated.update(state=Complaint.State.WAITING, due_at=Now(), attempts=0)


def _group_or_suggest(complaint: Complaint) -> None:
    try:
        if not complaint.space:
            group(complaint)
        if complaint.query.status == Status.PENDING:
            _suggest_facts(complaint)
    except ModelUnavailable as error:
        complaint.fail(str(error))


def _suggest_facts(complaint: Complaint) -> None:
    """Cites the passage that answers the question, and suggests facts. Raises `Refused` if search can't be used."""
    question = complaint.query.full_question[:MAX_QUERY_CHARS]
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
        for fact in dict.fromkeys(_clauses(passage))
        if len(fact.split()) <= LONGEST_WORDS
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
