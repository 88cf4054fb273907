"""Folds a new query from feedback into an earlier one that asks the same, and takes it out again."""

from typing import Any

from django.db import transaction
from django.db.models import Case, F, QuerySet, When
from pgvector.django import CosineDistance

from evals.models import Query
from evals.queries.editing import edit_query
from evals.queries.spec import Status
from integrations.provider.embeddings import embed, model_name
from sampling.candidates import ACTOR
from sampling.feedback.paraphrases import differ, threshold
from sampling.models import Complaint, Feedback
from tenants.errors import Refused

NEAREST = 20


def reports() -> QuerySet[Any]:
    """Every thumbs-down, with `counts_for`: the id of its query, or of the one which that is grouped with."""
    is_grouped = When(
        query__status=Status.RETIRED,
        query__complaint__grouped_with__isnull=False,
        then=F("query__complaint__grouped_with"),
    )
    return Feedback.objects.filter(query__isnull=False).annotate(counts_for=Case(is_grouped, default=F("query")))


def grouped() -> QuerySet[Complaint]:
    return Complaint.objects.filter(grouped_with__isnull=False, query__status=Status.RETIRED).defer("vector")


def group(complaint: Complaint) -> None:
    """A query that a person has touched is left alone. Raises `ModelUnavailable`."""
    [vector] = embed([complaint.question])
    space = f"{model_name()} {len(vector)}"
    with transaction.atomic():
        complaint.namespace.lock()
        query = Query.objects.get(pk=complaint.query_id)
        earlier = Complaint.objects.filter(space=space).exclude(query__status=Status.RETIRED).exclude(pk=complaint.pk)
        near = earlier.annotate(distance=CosineDistance("vector", vector)).order_by("distance", "pk")
        alike = (
            other.query
            for other in near.select_related("query").defer("vector")[:NEAREST]
            if 1 - other.distance >= threshold() and not differ(complaint.question, other.question)
        )
        lead = next(alike, None) if query.version == 1 else None
        if lead:
            retired = query.spec.changed(status=Status.RETIRED)
            edit_query(query=query, spec=retired, actor=ACTOR, note=f"Grouped with “{lead}”")
        Complaint.objects.filter(pk=complaint.pk).update(vector=vector, space=space, grouped_with=lead)


@transaction.atomic
def ungroup(*, query: Query, actor: str) -> Query:
    """It is pending again, with its own reports, and is never grouped again."""
    query.namespace.lock()
    if not grouped().filter(query=query).update(grouped_with=None):
        raise Refused(f"“{query}” is not grouped with another query.")
    return edit_query(query=query, spec=query.spec.changed(status=Status.PENDING), actor=actor, note="Ungrouped")
