"""Ends a run in one transaction: pass rates, streaks, earned references, its summary, a lock if asked, and alerts."""

import time
from collections.abc import Iterator
from typing import Any
from uuid import UUID

from django.db import connection, transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from core.database import in_database
from core.errors import Refused
from evals import alerts, baselines, hooks
from evals.domain.outcomes import FALLEN, NONE_PASSED, PASSES_TO_EARN_REFERENCE, SOME_PASSED, AlertType, Outcome
from evals.domain.spec import Status
from evals.domain.summary import Stale
from evals.models import Alert, Query, Result, Revision, Run
from evals.notifications import announce_open_alerts, announce_run
from evals.runs.leases import ClaimedRun
from evals.scoring.alerts import raised_by
from evals.summaries import summarise
from tenants.compiled import Compiled

SLICE_S = 0.2
# One statement, so that each row is written once. An error neither counts nor breaks a streak, and a query that was
# edited while the run went on keeps its streak as it is. It tells whether any query may have earned a reference.
_CARRY_FORWARD = f"""
WITH written AS (
    UPDATE {Query._meta.db_table} query SET
        rates = CASE WHEN result.rates IS NOT NULL AND result.attempts > 0 THEN result.rates ELSE query.rates END,
        basis = CASE WHEN result.rates IS NOT NULL AND result.attempts > 0 THEN result.basis ELSE query.basis END,
        streak = CASE
            WHEN revision.fingerprint <> query.fingerprint THEN query.streak
            WHEN result.outcome = %(passed)s THEN query.streak + 1
            WHEN result.outcome = ANY(%(missed)s) THEN 0
            ELSE query.streak
        END
    FROM {Result._meta.db_table} result JOIN {Revision._meta.db_table} revision ON revision.id = result.revision_id
    WHERE result.run_id = %(run)s AND result.query_id = query.id AND NOT result.carried
    RETURNING query.streak, result.reference
)
SELECT EXISTS (SELECT FROM written WHERE streak >= %(to_earn)s AND reference <> ALL(%(earned)s))
"""


async def compare_with_manuals(claim: ClaimedRun) -> None:
    """Bring the stale flags up to date, in case no worker has. In slices, since other runs share the connection."""
    steps: Iterator[None] | None = None

    def advance() -> bool:
        nonlocal steps
        # An error ends the generator, so a retry must start a new one.
        going, steps = steps or hooks.manuals.compare(claim.run.namespace), None
        has_more = _advance(going, claim)
        steps = going
        return has_more

    while await in_database(advance):
        pass


@transaction.atomic
def finish_run(claim: ClaimedRun) -> None:
    run = claim.run
    run.namespace.lock()
    claim.renew()
    if not run.staging:
        _carry_forward(run)
    summary, flagged = summarise(run), hooks.manuals.stale_facts(run.namespace)
    summary.stale = _still_given(run, flagged)
    run.totals = summary.model_dump(mode="json")
    run.raised = [alert.model_dump(mode="json") for alert in raised_by(summary, claim.rules)]
    run.state, run.finished_at, run.lease, run.lease_until = Run.State.COMPLETE, timezone.now(), None, None
    run.save(update_fields=["totals", "raised", "state", "finished_at", "lease", "lease_until"])
    if run.locking:
        try:
            baselines.lock_baseline(
                namespace=run.namespace,
                run=run,
                actor=run.started_by,
                leave_out_errors=claim.request.leave_out_errors,
                accept_failures=claim.request.accept_failures,
            )
            # The person has just accepted these results, so they raise nothing. A stale fact stays stale.
            run.raised = [alert for alert in run.raised if alert["type"] == AlertType.STALE_QUERIES]
            run.totals["guarded"] = baselines.guarded().model_dump(mode="json")
        except Refused as refusal:
            run.note = f"The baseline was not locked. {refusal}"
        run.save(update_fields=["totals", "raised", "note"])
    if not run.staging:
        if run.raised or _open_alert():
            alerts.release_settled(still_stale={stale.query_id for stale in flagged})
            alerts.follow_run(run)
            announce_open_alerts()
        announce_run(run)


@Compiled
def _open_alert() -> QuerySet[Alert, Any]:
    return Alert.objects.filter(resolved_at=None).order_by().values_list("id")[:1]


def _carry_forward(run: Run) -> None:
    """Keep each query's pass rates and streak for the next run, and the references that streaks have earned."""
    with connection.cursor() as cursor:
        values: dict[str, Any] = {
            "run": run.pk,
            "to_earn": PASSES_TO_EARN_REFERENCE,
            "passed": str(Outcome.PASSED),
            "missed": [str(outcome) for outcome in (Outcome.FLAKY, *NONE_PASSED)],
            "earned": [str(outcome) for outcome in SOME_PASSED],
        }
        cursor.execute(_CARRY_FORWARD, values)
        if not cursor.fetchone()[0]:
            return
    results = Result.objects.filter(run=run, carried=False, revision__fingerprint=F("query__fingerprint")).order_by()
    baselines.earn_references(
        results.filter(
            outcome=Outcome.PASSED,
            status=Status.GOLDEN,
            reference__in=["", *NONE_PASSED],
            query__streak__gte=PASSES_TO_EARN_REFERENCE,
        ).exclude(change__in=FALLEN)
    )


def _still_given(run: Run, flagged: list[Stale]) -> list[Stale]:
    """The stale facts that this run's answers gave. An answer with the manual's new value fails its check instead."""
    if not flagged:
        return []
    results = Result.objects.filter(run=run, status=Status.GOLDEN, query__in=[flag.query_id for flag in flagged])
    by_query: dict[UUID, Result] = {result.query_id: result for result in results}
    return [flag for flag in flagged if flag.query_id in by_query and _gives(by_query[flag.query_id], flag.fact)]


def _gives(result: Result, fact: str) -> bool:
    return any(
        answer.passed or any(check.passed and check.expected == fact for check in answer.checks)
        for answer in result.history
    )


def _advance(steps: Iterator[None], claim: ClaimedRun) -> bool:
    """True while there is more to do."""
    deadline = time.monotonic() + SLICE_S
    for _ in steps:
        if time.monotonic() > deadline:
            claim.renew()
            return True
    return False
