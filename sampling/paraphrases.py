"""Groups queries that ask the same thing, by itself or on a person's word, and ungroups them."""

from collections.abc import Sequence
from typing import Any

from django.db import connection, transaction
from django.db.models import Case, F, Q, QuerySet, When

from core.errors import Refused
from evals.domain.spec import Status
from evals.models import Query
from evals.queries.store import SAMPLER, edit_query
from integrations.embeddings import embed, model_name
from sampling import wordings
from sampling.models import Complaint, Feedback, Turn
from sampling.similarity import is_same
from tenants.models import Namespace


def group(complaint: Complaint) -> None:
    """Retires the query if another asks the same, unless a person has edited it. Raises `ModelUnavailable`."""
    [vector] = embed([complaint.question])
    with transaction.atomic():
        # Not yet the namespace's lock, for which every new thumbs-down would wait.
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [f"group {complaint.namespace_id}"])
        query, lead = Query.objects.get(pk=complaint.query_id), None
        # Follow-ups that read alike may ask about different things, so they are never grouped.
        if "history" not in query.content:
            if query.version == 1:
                near = wordings.nearest(complaint.namespace, wordings.Kind.QUERY, complaint.question, vector)
                same = (one.query for one, cosine in near if is_same(complaint.question, one.question, cosine))
                lead = next((one for one in same if one and one != query and one.status != Status.RETIRED), None)
            wordings.add(complaint.namespace, complaint.question, vector, query=query)
        if lead:
            complaint.namespace.lock()
            is_as_read = Q(pk=query.pk, version=query.version) | Q(pk=lead.pk, version=lead.version)
            if Query.objects.filter(is_as_read).count() == 2:
                _put_under(lead, query, SAMPLER)
        Complaint.objects.filter(pk=complaint.pk).update(space=model_name())


@transaction.atomic
def join(*, namespace: Namespace, queries: Sequence[Query], actor: str) -> Query:
    """Groups pending queries with the first of them that expects a fact, or else with the first. Returns that one."""
    namespace.lock()
    pending = Query.objects.filter(status=Status.PENDING).in_bulk([query.pk for query in queries])
    if len(pending) < 2:
        raise Refused("Tick two or more cards to join them.")
    in_order = [pending[query.pk] for query in queries if query.pk in pending]
    lead, *others = sorted(in_order, key=lambda query: not query.spec.expected_facts)
    for query in others:
        done = {"namespace": namespace, "question": query.text, "state": Complaint.State.DONE}
        Complaint.objects.update_or_create(
            query=query, defaults={"space": model_name()}, create_defaults={**done, "space": model_name()}
        )
        _put_under(lead, query, actor)
    return lead


def _put_under(lead: Query, query: Query, actor: str) -> None:
    edit_query(query=query, spec=query.spec.changed(status=Status.RETIRED), actor=actor, note=f"Grouped with “{lead}”")
    grouped().filter(grouped_with=query).update(grouped_with=lead)
    Complaint.objects.filter(query=query).update(grouped_with=lead)


@transaction.atomic
def ungroup(*, query: Query, actor: str) -> Query:
    """Makes the query pending again, with its own reports. It is never grouped again."""
    query.namespace.lock()
    if not grouped().filter(query=query).update(grouped_with=None):
        raise Refused(f"“{query}” is not grouped with another query.")
    return edit_query(query=query, spec=query.spec.changed(status=Status.PENDING), actor=actor, note="Ungrouped")


def reports() -> QuerySet[Any]:
    """Every thumbs-down, with `counts_for`: the id of its query, or of the one which that is grouped with."""
    return Feedback.objects.filter(query__isnull=False).annotate(counts_for=_lead_of("query"))


def flagged_turns() -> QuerySet[Any]:
    """The stored turns that were flagged and whose topic has a query, with `counts_for` as `reports` has it."""
    return (
        Turn.objects.exclude(flag="").filter(topic__query__isnull=False).annotate(counts_for=_lead_of("topic__query"))
    )


def grouped() -> QuerySet[Complaint]:
    return Complaint.objects.filter(grouped_with__isnull=False, query__status=Status.RETIRED)


def _lead_of(query: str) -> Case:
    is_grouped = Q((f"{query}__status", Status.RETIRED), (f"{query}__complaint__grouped_with__isnull", False))
    return Case(When(is_grouped, then=F(f"{query}__complaint__grouped_with")), default=F(query))
