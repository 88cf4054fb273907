"""Which golden queries would be named if they broke tonight, and why the rest would not."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import Case, F, JSONField, Q, When

from evals.models import Baseline, Entry, Query, Run
from evals.queries.spec import QuerySpec, Status
from evals.rules.chances import EMPTY, Record
from evals.rules.comparison import record_of, why_unguarded
from evals.rules.summary import Guarded
from evals.rules.terms import SOME_PASSED, Outcome, Unguarded
from tenants.models import Namespace

RELIABLE_RATE = 0.8


@dataclass(frozen=True, slots=True)
class Guard:
    query_id: UUID
    text: str
    record: Record
    unguarded: Unguarded | None

    @property
    def is_unreliable(self) -> bool:
        """It passes, but misses too often for a technician to rely on. One miss may be chance."""
        record = self.record
        return record.passed > 0 and record.missed > 1 and record.passed < RELIABLE_RATE * record.total


def guarded() -> Guarded:
    return Guarded.of(guard.unguarded for guard in guards())


def link(of: Run | Namespace) -> str:
    """To the queries that were not guarded in a run, or to those that are not now in a namespace."""
    page = f"run/{of.pk}/change/?show=unguarded" if isinstance(of, Run) else f"query/unguarded/?namespace={of.slug}"
    return f"{settings.PLANARA_BASE_URL}/admin/evals/{page}"


def guards() -> list[Guard]:
    """By what is stored. After an edit of its checks, a query's old record stands until a run has graded it again."""
    golden = Query.objects.filter(status=Status.GOLDEN)
    baseline = Baseline.current()
    locked = _entries(Q(baseline=baseline)) if baseline else {}
    earned = _entries(Q(pk__in=golden.values("earned")))
    rows = golden.values_list("id", "text", "match_key", "fingerprint", "basis", "rates__whole__record", named=True)
    return [_guard(row, [entries[row.id] for entries in (locked, earned) if row.id in entries]) for row in rows]


def _entries(which: Q) -> dict[UUID, Any]:
    edited = When(~Q(revision__fingerprint=F("query__fingerprint")), then="revision__content")
    entries = Entry.objects.filter(which).annotate(spec=Case(edited, output_field=JSONField())).order_by()
    rows = entries.values_list("query_id", "outcome", "rates__whole__record", "spec", named=True)
    return {row.query_id: row for row in rows}


def _guard(query: Any, entries: list[Any]) -> Guard:
    usable = [one for one in entries if not one.spec or QuerySpec.model_validate(one.spec).match_key == query.match_key]
    if not usable:
        return Guard(query.id, query.text, EMPTY, Unguarded.QUESTION_EDITED if entries else Unguarded.NEW)
    entry = next((one for one in usable if one.outcome in SOME_PASSED), usable[-1])
    stored = (query if query.basis.startswith(query.fingerprint) else entry).rates__whole__record
    record = Record(**stored) if stored else record_of(Outcome(entry.outcome))
    edited = bool(entry.spec) and entry.outcome in SOME_PASSED and not record.passed
    return Guard(query.id, query.text, record, why_unguarded(record, fails_edited_checks=edited))
