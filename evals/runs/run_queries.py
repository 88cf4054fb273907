"""One query within one run: its spec, what it is compared with, and its attempts so far."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.db.models import Case as SqlCase
from django.db.models import F, JSONField, Q, When

from core.database import among
from evals.domain.attempts import Attempt, load_attempts
from evals.domain.outcomes import AlertType, Outcome
from evals.domain.rates import Rates, load_rates
from evals.domain.spec import QuerySpec, Status, digest
from evals.grading.reviews import Verdicts
from evals.model_grading import names_judge
from evals.models import Alert, AnswerReview, Entry, Result, Revision, Run
from evals.scoring.pass_rates import without_open_tests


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
    rates: dict[str, Any] | None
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


def load_run_queries(run: Run, revision_ids: Sequence[int]) -> list[RunQuery]:
    """Those of the given queries that have no outcome in this run yet."""
    rows = list(
        Revision.objects.filter(among("pk", revision_ids))
        .order_by("id")
        .values_list("query_id", "id", "content", "fingerprint", "query__earned", "query__rates", "query__basis")
    )
    query_ids = [row[0] for row in rows]
    on_page = among("query", query_ids)
    saved = {
        query_id: (outcome, log)
        for query_id, outcome, log in Result.objects.filter(on_page, run=run)
        .order_by()
        .values_list("query_id", "outcome", "log")
    }
    if run.baseline_file_id:
        locked, earned = _entries(run, Q(on_page, file=run.baseline_file_id)), {}
    else:
        locked = _entries(run, Q(on_page, baseline=run.baseline_id)) if run.baseline_id else {}
        earned = _entries(run, Q(pk__in=[row[4] for row in rows if row[4]]))
    verdicts, queries, grader = AnswerReview.verdicts(query_ids), [], digest(run.grader)[:16]
    alerted = Alert.objects.filter(type=AlertType.REGRESSION, resolved_at=None).values_list("query_ids", flat=True)
    regressed = set(alerted.first() or ())
    for query_id, revision_id, content, fingerprint, _, rates, basis in rows:
        outcome, log = saved.get(query_id, ("", []))
        if outcome:
            continue
        query = RunQuery(query_id, revision_id, QuerySpec.model_validate(content), log=load_attempts(log))
        query.verdicts = verdicts.get((query_id, fingerprint), {})
        queries.append(query)
        if not query.is_golden:
            continue
        query.basis = f"{fingerprint} {grader}"
        found = [entries.get(query_id) for entries in (locked, earned)]
        query.locked, query.earned = (row and _entry(row, run, query.spec, fingerprint) for row in found)
        query.was_reworded = any(found) and not (query.locked or query.earned)
        if run.baseline_file_id:
            continue
        if rates is not None:
            query.rates, query.rates_basis = load_rates(rates), basis
            # An open test is about the stored target, so a staging run doesn't continue it.
            query.rates = without_open_tests(query.rates) if run.staging else query.rates
        query.is_in_alert = query_id in regressed
    return queries


def stored_log(run_id: UUID, query_id: UUID) -> list[Attempt]:
    return load_attempts(Result.objects.values_list("log", flat=True).get(run=run_id, query=query_id))


def unsettled(run: Run) -> list[int]:
    return list(Result.objects.filter(run=run, outcome="").values_list("revision_id", flat=True))


def _entries(run: Run, which: Q) -> dict[UUID, Any]:
    edited = ~Q(revision__fingerprint=F("query__fingerprint"))
    reviewed = Q(query__in=AnswerReview.objects.values("query"))
    in_doubt = ~Q(grader=run.grader) | Q(rates__isnull=True) | Q(of_other_checks=True) | edited
    rows = (
        Entry.objects.filter(which)
        .annotate(
            needed=SqlCase(When(in_doubt | reviewed, then="log"), output_field=JSONField()),
            spec=SqlCase(When(edited, then="revision__content"), output_field=JSONField()),
            fingerprint=F("revision__fingerprint"),
        )
        .order_by()
        .values_list(
            *("id", "query_id", "outcome", "confidence", "unsupported", "grader", "rates", "of_other_checks"),
            *("needed", "spec", "fingerprint"),
            named=True,
        )
    )
    return {row.query_id: row for row in rows}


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
        row.rates,
        load_attempts(row.needed) if row.needed else [],
    )
