"""Stores ratings, each once, and gives every thumbs-down its query."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from django.db import transaction
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from evals.models import Query
from evals.queries.spec import QuerySpec, digest, filled
from knowledge.search.searching import MAX_QUERY_CHARS
from sampling.candidates import already_asked, propose
from sampling.feedback.job import JOB
from sampling.feedback.masking import mask
from sampling.models import Complaint, Feedback, Origin
from tenants import work
from tenants.models import Namespace

MAX_ANSWER_CHARS = 100_000


class Rating(BaseModel):
    model_config = ConfigDict(frozen=True, str_strip_whitespace=True, coerce_numbers_to_str=True)

    id: str = Field(min_length=1, max_length=200, description="Yours. A rating whose id was seen changes nothing.")
    query: Annotated[str, Field(max_length=MAX_QUERY_CHARS), AfterValidator(filled)]
    answer: str | None = Field(None, max_length=MAX_ANSWER_CHARS, description="The answer that was rated.")
    rating: Annotated[Literal["up", "down"], BeforeValidator(lambda word: str(word).strip().lower())]
    comment: str | None = Field(None, max_length=MAX_QUERY_CHARS)


@dataclass(frozen=True)
class Receipt:
    id: str
    created: bool
    query_id: str | None


def receive(*, namespace: Namespace, ratings: Sequence[Rating], actor: str) -> list[Receipt]:
    """All or nothing. A thumbs-down whose question is a query already, of any status, only counts for that one."""
    rows = [_masked(namespace, rating) for rating in ratings]
    with transaction.atomic():
        namespace.lock()
        stored = {row.key: row for row in Feedback.objects.filter(key__in=[row.key for row in rows])}
        receipts, new = [], []
        for rating, row in zip(ratings, rows, strict=True):
            first = stored.setdefault(row.key, row)
            if first is row:
                row.query = _query_for(row, rating.query, actor) if rating.rating == "down" else None
                new.append(row)
            receipts.append(Receipt(rating.id, first is row, str(first.query_id) if first.query_id else None))
        Feedback.objects.bulk_create(new)
    return receipts


def _masked(namespace: Namespace, rating: Rating) -> Feedback:
    row = Feedback(namespace=namespace, key=digest(rating.id))
    if rating.rating == "down":
        row.question = mask(rating.query)
        row.rejected_answer, row.comment = mask(rating.answer or ""), mask(rating.comment or "")
    return row


def _query_for(row: Feedback, as_sent: str, actor: str) -> Query:
    # A query that a person wrote may hold the very number that was masked.
    if as_sent != row.question and (known := already_asked(QuerySpec(query=as_sent))):
        return known
    spec = QuerySpec(query=row.question, type="troubleshooting")
    query, is_new = propose(namespace=row.namespace, spec=spec, origin=Origin.FEEDBACK, actor=actor)
    if is_new:
        Complaint.objects.create(namespace=row.namespace, query=query, question=query.text)
        work.enqueue(JOB)
    return query
