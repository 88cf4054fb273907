"""Adds a generated query. Every source of candidates goes through `propose`."""

from django.db import transaction

from core.database import columns_of
from evals.domain.spec import QuerySpec, Status
from evals.models import Query
from evals.queries.store import SAMPLER, create_query
from knowledge.models import Chunk
from sampling.models import Candidate, Origin
from tenants.models import Namespace
from tenants.scoping import namespace_in_scope

# One statement, since feedback asks this for each rating. Not as a join: on a table that is growing fast, PostgreSQL
# plans that as a scan of every query.
_ALREADY_ASKED = f"""
    SELECT {columns_of(Query)} FROM evals_query WHERE id = coalesce(
        (SELECT id FROM evals_query WHERE namespace_id = %(namespace)s AND match_key = %(question)s
            ORDER BY created_at, id LIMIT 1),
        (SELECT query_id FROM sampling_candidate WHERE namespace_id = %(namespace)s AND match_key = %(question)s),
        (SELECT id FROM evals_query WHERE namespace_id = %(namespace)s AND key = %(id)s AND key <> '')
    )
"""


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
    """The query that asks this, or did before a person reworded it, or has its id."""
    parameters = {"namespace": namespace_in_scope().pk, "question": spec.match_key, "id": spec.id}
    return next(iter(Query.objects.raw(_ALREADY_ASKED, parameters)), None)
