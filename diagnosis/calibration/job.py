"""Calibrates in a worker: when a person asks, and by itself once questions have been generated."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from diagnosis.calibration.measuring import calibrate, own_queries, require_questions
from diagnosis.models import Calibration
from knowledge.models import DraftedChunk, QuestionRequest
from knowledge.search.questions import current_questions
from tenants import work
from tenants.leases import work_through
from tenants.models import Namespace
from tenants.scoping import across_namespaces, within

JOB = "diagnosis.calibration.job.calibrate_due"
ACTOR = "calibration"
# The command leaves no row that says it is still at work, so a pause this long is taken for its end.
QUIET = timedelta(minutes=1)


@transaction.atomic
def request_calibration(*, namespace: Namespace, actor: str) -> None:
    require_questions()
    namespace.lock()
    if not Calibration.objects.filter(state=Calibration.State.WAITING).exists():
        Calibration.objects.create(namespace=namespace, requested_by=actor)
    work.enqueue(JOB)


def calibrate_due() -> None:
    with across_namespaces():
        drafted = dict(DraftedChunk.objects.values_list("namespace").annotate(Max("at")))
    for namespace in Namespace.objects.filter(pk__in=drafted):
        with within(namespace):
            if _is_due(drafted[namespace.pk]):
                request_calibration(namespace=namespace, actor=ACTOR)
    work_through(JOB, Calibration, _carry_out)


def _is_due(drafted_at: datetime) -> bool:
    if timezone.now() - drafted_at < QUIET or QuestionRequest.objects.filter(state="waiting").exists():
        return False
    if (last := Calibration.objects.first()) and last.requested_at > drafted_at:
        had_too_few = last.outcome is not None and last.outcome.weight is None
        if not had_too_few or not own_queries().filter(updated_at__gt=last.requested_at).exists():
            return False
    return current_questions().exists()


def _carry_out(calibration: Calibration) -> None:
    outcome = calibrate(namespace=calibration.namespace, actor=calibration.requested_by)
    Calibration.objects.filter(pk=calibration.pk).update(result=outcome.model_dump())
