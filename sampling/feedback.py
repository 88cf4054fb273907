"""Feedback: stores each rating once, and turns a thumbs-down into a pending query.

The job in `complaints` then groups the query with one that asks the same, or suggests facts.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from django.db import IntegrityError, transaction
from pydantic import AfterValidator, AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field

from evals.domain.spec import MAX_ITEMS, Label, QuerySpec, digest, filled
from evals.models import Query
from knowledge.search.searcher import MAX_QUERY_CHARS
from sampling.candidates import already_asked, propose
from sampling.complaints import JOB
from sampling.history import ChatLog, before, mask_history
from sampling.masking import Mask
from sampling.models import Complaint, Feedback, Origin
from sampling.part_numbers import mask_for
from sampling.traffic.turns import MAX_ANSWER_CHARS, mask_tags
from tenants.models import Namespace

_SEEN = "SELECT id, key, query_id FROM sampling_feedback WHERE namespace_id = %s AND key = ANY(%s)"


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
    mask = mask_for(namespace)
    rows = [_masked(namespace, rating, mask) for rating in ratings]
    try:
        return _store(namespace, ratings, rows, actor)
    except IntegrityError:
        # Another request stored one of these ids just now.
        return _store(namespace, ratings, rows, actor)


def _store(namespace: Namespace, ratings: Sequence[Rating], rows: list[Feedback], actor: str) -> list[Receipt]:
    with transaction.atomic():
        # Batches that overlap could deadlock. A single rating waits for the lock only if it makes a query.
        if len(rows) > 1:
            namespace.lock()
        stored = {row.key: row for row in Feedback.objects.raw(_SEEN, [namespace.pk, [row.key for row in rows]])}
        receipts, new = [], []
        for rating, row in zip(ratings, rows, strict=True):
            first = stored.setdefault(row.key, row)
            if first is row:
                row.query = _query_for(row, rating, actor) if rating.rating == "down" else None
                new.append(row)
            receipts.append(Receipt(rating.id, first is row, str(first.query_id) if first.query_id else None))
        Feedback.objects.bulk_create(new)
    return receipts


def _masked(namespace: Namespace, rating: Rating, mask: Mask) -> Feedback:
    row = Feedback(namespace=namespace, key=digest(rating.id))
    if rating.rating == "down":
        row.question = mask(rating.query)
        row.rejected_answer, row.comment = mask(rating.answer or ""), mask(rating.comment or "")
        row.history, row.tags = mask_history(rating.earlier, mask), mask_tags(rating.tags, mask)
        row.trace_id = mask(rating.trace_id or "")
    return row


def _query_for(row: Feedback, rating: Rating, actor: str) -> Query:
    # A query that a person wrote may hold the very number that was masked.
    is_masked = (rating.query, rating.earlier) != (row.question, row.history)
    if is_masked and (known := already_asked(QuerySpec(query=rating.query, history=rating.earlier))):
        return known
    spec = QuerySpec(query=row.question, history=row.history, type="troubleshooting", tags=row.tags)
    if known := already_asked(spec):
        return known
    query, is_new = propose(namespace=row.namespace, spec=spec, origin=Origin.FEEDBACK, actor=actor)
    if is_new:
        Complaint.objects.create(namespace=row.namespace, query=query, question=query.text)
        JOB.enqueue()
    return query
