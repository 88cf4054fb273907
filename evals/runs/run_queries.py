"""One query within one run: its spec, what it is compared with, and its attempts so far."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.db.models import Case as SqlCase
from django.db.models import Exists, F, JSONField, OuterRef, Q, QuerySet, TextField, When
from django.db.models.functions import Cast

from core.database import among, as_array
from evals.domain.attempts import Attempt, load_attempts
from evals.domain.outcomes import AlertType, Outcome
from evals.domain.rates import Rates, parse_rates
from evals.domain.spec import QuerySpec, Status, digest
from evals.grading.reviews import Verdicts
from evals.model_grading import names_judge
from evals.models import Alert, AnswerReview, Entry, Result, Revision, Run
from evals.scoring.pass_rates import without_open_tests
from tenants.compiled import Compiled, Parameter


@dataclass(frozen=True, slots=True)
class StoredEntry:
    id: int
    outcome: Outcome
    confidence: float | None
    unsupported: int | None
    is_of_another_grader: bool
    is_of_other_checks: bool
    had_judge: bool
    # As stored, since few nights need them.
    rates: str | None
    # Its answers, loaded only where today's grader, checks or reviewers may see them otherwise.
    log: list[Attempt]


@dataclass(slots=True)
class RunQuery:
    query_id: UUID
    revision_id: int
    spec: QuerySpec
    locked: StoredEntry | None = None
    earned: StoredEntry | None = None
    log: list[Attempt] = field(default_factory=list)
    verdicts: Verdicts = field(default_factory=dict)
    # It has an entry, but for another question.
    was_reworded: bool = False
    # `basis` identifies its checks and this run's grader. `rates_basis` is the one that its rates were counted under.
    basis: str = ""
    rates: Rates | None = None
    rates_basis: str = ""
    is_in_alert: bool = False

    @property
    def is_golden(self) -> bool:
        return self.spec.status == Status.GOLDEN


def load_run_queries(run: Run, revision_ids: Sequence[int], *, is_fresh: bool) -> list[RunQuery]:
    """Those of the given queries that have no outcome in this run yet. If fresh, the run has no result for any."""
    rows, logs = _revisions(as_array(revision_ids)), {}
    if not is_fresh:
        # Not by a join: the planner takes a new run for empty, and would compare each query with all of its results.
        saved = Result.objects.filter(among("query", [row.query_id for row in rows]), run=run).order_by()
        settled = set(saved.exclude(outcome="").values_list("query_id", flat=True))
        logs = dict(saved.filter(outcome="").values_list("query_id", "log"))
        rows = [row for row in rows if row.query_id not in settled]
    query_ids = as_array(row.query_id for row in rows)
    locked, earned = [], []
    if run.baseline_file_id:
        locked = _file_entries(run.baseline_file_id, query_ids, run.grader)
    else:
        if run.baseline_id:
            locked = _locked_entries(run.baseline_id, query_ids, run.grader)
        if earned_ids := [row.earned for row in rows if row.earned]:
            earned = _earned_entries(as_array(earned_ids), run.grader)
    entries = [{entry.query_id: entry for entry in found} for found in (locked, earned)]
    reviewed = [row.query_id for row in rows if row.is_reviewed]
    verdicts = AnswerReview.verdicts(reviewed) if reviewed else {}
    regressed = {query_id for alert in _open_regressions() for query_id in alert.query_ids}
    queries, grader = [], digest(run.grader)[:16]
    for row in rows:
        query = RunQuery(row.query_id, row.id, QuerySpec.model_validate_json(row.as_json))
        query.log = load_attempts(logs[row.query_id]) if row.query_id in logs else []
        query.verdicts = verdicts.get((row.query_id, row.fingerprint), {}) if row.is_reviewed else {}
        queries.append(query)
        if not query.is_golden:
            continue
        query.basis = f"{row.fingerprint} {grader}"
        found = [by_query.get(row.query_id) for by_query in entries]
        query.locked, query.earned = [one and _entry(one, run, query.spec, row.fingerprint) for one in found]
        query.was_reworded = any(found) and not (query.locked or query.earned)
        if run.baseline_file_id:
            continue
        if row.rates is not None:
            query.rates, query.rates_basis = parse_rates(row.rates), row.basis
            # An open test is about the stored target, so a staging run doesn't continue it.
            query.rates = without_open_tests(query.rates) if run.staging else query.rates
        query.is_in_alert = row.query_id in regressed
    return queries


def stored_log(run_id: UUID, query_id: UUID) -> list[Attempt]:
    return load_attempts(Result.objects.values_list("log", flat=True).get(run=run_id, query=query_id))


@Compiled
def _revisions(revision_ids: Parameter) -> QuerySet[Revision, Any]:
    return (
        Revision.objects.filter(among("pk", revision_ids))
        .annotate(
            as_json=Cast("content", TextField()),
            rates=Cast("query__rates", TextField()),
            earned=F("query__earned"),
            basis=F("query__basis"),
            is_reviewed=Exists(AnswerReview.objects.filter(query=OuterRef("query"))),
        )
        .order_by("id")
        .values_list("query_id", "id", "as_json", "fingerprint", "earned", "rates", "basis", "is_reviewed")
    )


@Compiled
def _open_regressions() -> QuerySet[Alert, Any]:
    return Alert.objects.filter(type=AlertType.REGRESSION, resolved_at=None).values_list("query_ids")[:1]


@Compiled
def _locked_entries(baseline_id: Parameter, query_ids: Parameter, grader: Parameter) -> QuerySet[Entry, Any]:
    return _entries(Q(among("query", query_ids), baseline=baseline_id), grader)


@Compiled
def _file_entries(file_id: Parameter, query_ids: Parameter, grader: Parameter) -> QuerySet[Entry, Any]:
    return _entries(Q(among("query", query_ids), file=file_id), grader)


@Compiled
def _earned_entries(entry_ids: Parameter, grader: Parameter) -> QuerySet[Entry, Any]:
    return _entries(Q(among("pk", entry_ids)), grader)


def _entries(which: Q, grader: Parameter) -> QuerySet[Entry, Any]:
    edited = ~Q(revision__fingerprint=F("query__fingerprint"))
    reviewed = Q(query__in=AnswerReview.objects.values("query"))
    in_doubt = ~Q(grader=grader) | Q(rates__isnull=True) | Q(of_other_checks=True) | edited
    return (
        Entry.objects.filter(which)
        .annotate(
            needed=SqlCase(When(in_doubt | reviewed, then="log"), output_field=JSONField()),
            spec=SqlCase(When(edited, then="revision__content"), output_field=JSONField()),
            fingerprint=F("revision__fingerprint"),
            stored_rates=Cast("rates", TextField()),
        )
        .order_by()
        .values_list(
            *("id", "query_id", "outcome", "confidence", "unsupported", "grader", "stored_rates", "of_other_checks"),
            *("needed", "spec", "fingerprint"),
        )
    )


def _entry(row: Any, run: Run, spec: QuerySpec, fingerprint: str) -> StoredEntry | None:
    """Stored answers outlive an edit of the checks, but not one of the question."""
    edited = row.fingerprint != fingerprint
    if edited and not (row.spec and QuerySpec.model_validate(row.spec).match_key == spec.match_key):
        return None
    return StoredEntry(
        row.id,
        Outcome(row.outcome),
        row.confidence,
        row.unsupported,
        row.grader != run.grader,
        edited or row.of_other_checks,
        names_judge(row.grader),
        row.stored_rates,
        load_attempts(row.needed) if row.needed else [],
    )
