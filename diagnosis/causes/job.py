"""Diagnoses in a worker: what a person asks for, and each regression by itself."""

from collections.abc import Iterable
from uuid import UUID

from django.db import transaction
from django.db.models.functions import Now

from diagnosis.causes.diagnosing import Diagnostician, failures
from diagnosis.models import Diagnosis
from evals.models import Alert, Result, Run
from evals.rules.terms import AlertType, Change
from tenants import work
from tenants.errors import Refused
from tenants.leases import work_through
from tenants.scoping import across_namespaces, within

JOB = "diagnosis.causes.job.diagnose_due"
ACTOR = "regression"


@transaction.atomic
def request_diagnoses(*, run: Run, actor: str, result: Result | None = None) -> int:
    """For the run's failures or for one of them, anew. Returns how many."""
    run.require_complete()
    chosen = failures(run).filter(pk=result.pk) if result else failures(run)
    if not (rows := list(chosen.values_list("pk", "query_id"))):
        raise Refused("Nothing failed here, so there is nothing to diagnose.")
    settled = Diagnosis.objects.filter(result__in=chosen).exclude(state=Diagnosis.State.WAITING)
    settled.update(state=Diagnosis.State.WAITING, attempts=0, due_at=Now(), requested_by=actor, requested_at=Now())
    _queue(run.namespace_id, rows, actor)
    work.enqueue(JOB)
    return len(rows)


def diagnose_due() -> None:
    with across_namespaces():
        alerts = list(Alert.objects.filter(type=AlertType.REGRESSION, resolved_at=None).select_related("namespace"))
    for alert in alerts:
        with within(alert.namespace):
            new = Result.objects.filter(run=alert.run_id, change=Change.REGRESSION, diagnosis=None)
            _queue(alert.namespace_id, new.values_list("pk", "query_id"), ACTOR)
    work_through(JOB, Diagnosis, _carry_out)


def _queue(namespace_id: int, results: Iterable[tuple[int, UUID]], actor: str) -> None:
    rows = [
        Diagnosis(namespace_id=namespace_id, result_id=result_id, query_id=query_id, requested_by=actor)
        for result_id, query_id in results
    ]
    Diagnosis.objects.bulk_create(rows, ignore_conflicts=True, batch_size=1000)


def _carry_out(diagnosis: Diagnosis) -> None:
    result = diagnosis.result
    if not failures(result.run).filter(pk=result.pk).exists():
        raise Refused("A reviewer has passed this result since, so there is nothing to diagnose.")
    Diagnostician(diagnosis.namespace, result.run).diagnose([result], actor=diagnosis.requested_by)
