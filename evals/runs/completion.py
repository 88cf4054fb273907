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
from evals import baselines as guarding
from evals.models import Query, Result, Run
from evals.notifications import announce_open_alerts, announce_run
from evals.queries.spec import Status
from evals.runs.leases import Claim
from evals.runs.references import keep_rates
from evals.runs.summaries import summarise
from evals.scoring.alerts import RaisedAlert, raised_by
from evals.scoring.outcomes import NAMED, NONE_PASSED, PASSES_TO_EARN_REFERENCE, AlertType, Outcome, Severity
from evals.scoring.summary import Stale
from tenants.models import Namespace

# PART Finds the golden queries that pass by giving a value that the manual no longer has.

SLICE_S = 0.2


async def compare_with_manuals(claim: Claim) -> None:
    """After an ingest at the shell, no worker may have looked yet. In slices, since other runs share the connection."""
    steps = hooks.manuals().compare(claim.run.namespace)
    while await in_database(_advance, steps, claim):
        pass


def stale_facts(namespace: Namespace) -> list[Stale]:
    return hooks.manuals().stale_facts(namespace)


def still_given(run: Run, flagged: list[Stale]) -> list[Stale]:
    """An answer with the manual's new value fails its check, and is alerted for that."""
    results = Result.objects.filter(run=run, status=Status.GOLDEN, query__in=[flag.query_id for flag in flagged])
    by_query: dict[UUID, Result] = {result.query_id: result for result in results}
    return [flag for flag in flagged if flag.query_id in by_query and _gives(by_query[flag.query_id], flag.fact)]


def _gives(result: Result, fact: str) -> bool:
    return any(
        answer.passed or any(check.passed and check.expected == fact for check in answer.checks)
        for answer in result.history
    )


def _advance(steps: Iterator[None], claim: Claim) -> bool:
    """True while there is more to do."""
    deadline = time.monotonic() + SLICE_S
    for _ in steps:
        if time.monotonic() > deadline:
            claim.renew()
            return True
    return False


# PART Ends a run in one transaction: pass rates, streaks, earned references, its summary, a lock if asked, and alerts.


@transaction.atomic
def finish_run(claim: Claim) -> None:
    run = claim.run
    run.namespace.lock()
    claim.renew()
    if not run.staging:
        keep_rates(run)
        _count_streaks(run)
    summary, flagged = summarise(run), stale_facts(run.namespace)
    summary.stale = still_given(run, flagged)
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
            # What a person has just accepted is no news to them. A lock settles no stale fact.
            run.raised = [alert for alert in run.raised if alert["type"] == AlertType.STALE_QUERIES]
            run.totals["guarded"] = guarding.guarded().model_dump(mode="json")
        except Refused as refusal:
            run.note = f"The baseline was not locked. {refusal}"
        run.save(update_fields=["totals", "raised", "note"])
    if not run.staging:
        alerts.release_settled(still_stale={stale.query_id for stale in flagged})
        alerts.follow_run(run)
        announce_open_alerts()
        announce_run(run)


@transaction.atomic
def fail_run(*, run: Run, reason: str, lease: UUID | None = None) -> None:
    """Give a run up. That is alerted, since silence would pass for a good night."""
    run.namespace.lock()
    raised = RaisedAlert(type=AlertType.RUN_FAILED, severity=Severity.CRITICAL, message=reason)
    unfinished = Run.objects.filter(pk=run.pk, state__in=Run.UNFINISHED, **({"lease": lease} if lease else {}))
    failed = unfinished.update(
        state=Run.State.FAILED,
        finished_at=timezone.now(),
        lease=None,
        note=reason,
        raised=[raised.model_dump(mode="json")],
    )
    if failed and not run.staging:
        alerts.raise_alert(namespace=run.namespace, raised=raised, run=run)
        announce_open_alerts()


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
        ).exclude(change__in=NAMED)
    )
