"""What a person may do about a stale fact."""

from django.db import transaction

import facts
from evals import alerts
from evals.queries.editing import edit_query
from evals.queries.spec import Status, as_line
from sampling.models import Candidate, StaleFact
from tenants import audit
from tenants.errors import Refused


@transaction.atomic
def take_new_value(*, flag: StaleFact, shown: str, actor: str) -> None:
    """`shown` is the value that the person saw."""
    flag = _still_open(flag)
    if not flag.new_fact or not flag.new or not flag.new.is_current or shown != flag.new_fact:
        raise Refused("The manual doesn't plainly give that value now. Look at the passage again, and edit the query.")
    spec, [field], new = flag.query.spec, flag.expects, facts.read(flag.new_fact)
    expected = [flag.new_fact if as_line(fact) == flag.fact else fact for fact in getattr(spec, field)]
    # Yesterday's known wrong answer may be today's right one.
    forbidden = [fact for fact in spec.forbidden_facts if not facts.check_forbidden(fact, new).met]
    note = f"Took the new value from {flag.new.revision}."
    edit_query(
        query=flag.query, spec=spec.changed(**{field: expected}, forbidden_facts=forbidden), actor=actor, note=note
    )
    for candidate in Candidate.objects.filter(query=flag.query):
        candidate.cite(flag.new)
        candidate.save()
    release_settled()


@transaction.atomic
def retire(*, flag: StaleFact, actor: str) -> None:
    query = _still_open(flag).query
    note = f"The manual no longer says “{flag.fact}”."
    edit_query(query=query, spec=query.spec.changed(status=Status.RETIRED), actor=actor, note=note)


@transaction.atomic
def dismiss(*, flag: StaleFact, actor: str) -> None:
    flag = _still_open(flag)
    flag.dismissed_by = actor
    flag.save(update_fields=["dismissed_by"])
    summary = f"“{flag.query}” still expects “{flag.fact}”."
    audit.record(namespace=flag.namespace, actor=actor, action="stale.dismissed", summary=summary)
    release_settled()


def release_settled() -> None:
    alerts.release_settled(still_stale=set(StaleFact.open().values_list("query_id", flat=True)))


def _still_open(flag: StaleFact) -> StaleFact:
    flag.namespace.lock()
    if fresh := StaleFact.open().filter(pk=flag.pk).first():
        return fresh
    raise Refused(f"“{flag.query}” was dealt with meanwhile.")
