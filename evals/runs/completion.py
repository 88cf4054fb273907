"""Ends a run in one transaction: pass rates, streaks, earned references, its summary, a lock if asked, and alerts."""

import time
from collections.abc import Iterator
from uuid import UUID

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from core.database import in_database
from core.errors import Refused
from evals import alerts, baselines, hooks
from evals.domain.outcomes import FALLEN, NONE_PASSED, PASSES_TO_EARN_REFERENCE, AlertType, Outcome
from evals.domain.spec import Status
from evals.domain.summary import Stale
from evals.models import Query, Result, Run
from evals.notifications import announce_open_alerts, announce_run
from evals.runs.leases import ClaimedRun
from evals.runs.references import keep_rates
from evals.scoring.alerts import raised_by
from evals.summaries import summarise

SLICE_S = 0.2


async def compare_with_manuals(claim: ClaimedRun) -> None:
    """Bring the stale flags up to date, in case no worker has. In slices, since other runs share the connection."""
    steps = hooks.manuals().compare(claim.run.namespace)
    while await in_database(_advance, steps, claim):
        pass


@transaction.atomic
def finish_run(claim: ClaimedRun) -> None:
    run = claim.run
    run.namespace.lock()
    claim.renew()
    if not run.staging:
        keep_rates(run)
        _count_streaks(run)
    summary, flagged = summarise(run), hooks.manuals().stale_facts(run.namespace)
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
        alerts.release_settled(still_stale={stale.query_id for stale in flagged})
        alerts.follow_run(run)
        announce_open_alerts()
        announce_run(run)


def _count_streaks(run: Run) -> None:
    """An error neither counts nor breaks a streak. A query edited while the run went on is left as it is."""
    results = Result.objects.filter(run=run, carried=False, revision__fingerprint=F("query__fingerprint")).order_by()
    passed = results.filter(outcome=Outcome.PASSED)
    missed = results.filter(outcome__in=[Outcome.FLAKY, *NONE_PASSED])
    Query.objects.filter(pk__in=passed.values("query")).update(streak=F("streak") + 1)
    Query.objects.filter(pk__in=missed.values("query"), streak__gt=0).update(streak=0)
    baselines.earn_references(
        passed.filter(
            status=Status.GOLDEN, reference__in=["", *NONE_PASSED], query__streak__gte=PASSES_TO_EARN_REFERENCE
        ).exclude(change__in=FALLEN)
    )


def _still_given(run: Run, flagged: list[Stale]) -> list[Stale]:
    """The stale facts that this run's answers gave. An answer with the manual's new value fails its check instead."""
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
