"""Adds a generated query. Every source of candidates goes through `propose`."""

from django.db import transaction

from evals.domain.spec import QuerySpec, Status
from evals.models import Query
from evals.queries.store import SAMPLER, create_query
from knowledge.models import Chunk
from sampling.models import Candidate, Origin
from tenants.models import Namespace


@transaction.atomic
def propose(
    *,
    namespace: Namespace,
    spec: QuerySpec,
    origin: Origin,
    source: Chunk | None = None,
    actor: str = SAMPLER,
) -> tuple[Query, bool]:
    """The query that asks this, and whether it is new. A new one is pending, and has a `candidate`.

    One that is there already is left as it is, even if it has been retired or reworded since.
    """
    namespace.lock()
    if known := already_asked(spec):
        return known, False
    pending = spec.changed(status=Status.PENDING)
    query = create_query(namespace=namespace, spec=pending, actor=actor, origin=origin.value)
    candidate = Candidate(namespace=namespace, query=query, origin=origin, match_key=spec.match_key)
    if source:
        candidate.cite(source)
    candidate.save()
    return query, True


def already_asked(spec: QuerySpec) -> Query | None:
    if known := Query.objects.filter(match_key=spec.match_key).first():
        return known
    # Not as a join: on a table that is growing fast, PostgreSQL plans that as a scan of every query.
    if reworded := Candidate.objects.filter(match_key=spec.match_key).values_list("query", flat=True).first():
        return Query.objects.filter(pk=reworded).first()
    return Query.objects.filter(key=spec.id).first() if spec.id else None
