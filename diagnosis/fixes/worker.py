"""The background job for fixes: proposes them after diagnosis, and judges them after their run. It never approves."""

from datetime import datetime
from uuid import UUID

from django.db import transaction
from django.db.models import OuterRef, Q, Subquery
from django.db.models.functions import Now
from django.utils import timezone

from core.errors import Refused
from diagnosis.fixes.handover import handed_over_fixes
from diagnosis.fixes.life_cycle import close_needless, lapse_approvals
from diagnosis.fixes.proposals import propose_fixes
from diagnosis.fixes.verification import VERIFICATION_RUN, fixes_to_verify, judge_fixes, judge_handed_over
from diagnosis.models import Diagnosis, Fix, Proposal, Verification
from diagnosis.models.fixes import UNSETTLED
from evals.models import Run
from evals.runs.requests import queue_run
from jobs.leases import cancel, work_through
from jobs.queue import Job
from knowledge.tuning.versions import catch_up_file, catch_up_files
from tenants import audit
from tenants.models import Namespace
from tenants.scoping import across_namespaces, within

JOB = Job("fixes", lanes=8)
ACTOR = "fixes"
LOOK_AGAIN_S = 3.0


def attend_to_fixes() -> None:
    catch_up_files()
    _find_due()
    work_through(JOB, Verification, _judge, ~Q(run__state__in=Run.UNFINISHED))
    work_through(JOB, Proposal, _propose)
    with across_namespaces():
        if Verification.objects.filter(state=Verification.State.WAITING).exists():
            JOB.enqueue(after_s=LOOK_AGAIN_S)


@transaction.atomic
def request_verification(*, namespace: Namespace, actor: str) -> None:
    if not fixes_to_verify():
        raise Refused("No fix is applied and waiting to be verified.")
    catch_up_file(namespace)
    _queue_verification(namespace, actor)


@transaction.atomic
def request_dry_run(*, namespace: Namespace) -> None:
    """Has a worker try the fixes whose value was edited."""
    _queue_proposal(namespace, Run.latest().pk, timezone.now())
    JOB.enqueue()


@transaction.atomic
def cancel_proposing(*, namespace: Namespace, actor: str) -> None:
    """The fixes found so far stay."""
    if not cancel(Proposal.objects.all(), actor=actor):
        raise Refused("No worker is trying fixes any more.")
    audit.record(namespace=namespace, actor=actor, action="proposal.cancelled", summary="Stopped the search for fixes.")


def _queue_proposal(namespace: Namespace, run_id: UUID, started_at: datetime) -> None:
    again = {"namespace": namespace, "state": Proposal.State.WAITING, "attempts": 0, "started_at": started_at}
    Proposal.objects.update_or_create(run_id=run_id, defaults=again | {"lease": None, "due_at": Now()})


def _queue_verification(namespace: Namespace, actor: str) -> None:
    run = queue_run(namespace=namespace, request=VERIFICATION_RUN, actor=actor)
    Verification.objects.get_or_create(run=run, defaults={"namespace": namespace})
    JOB.enqueue(after_s=LOOK_AGAIN_S)


def _find_due() -> None:
    with across_namespaces():
        # The bound on time adds nothing, but lets an index skip the diagnoses of earlier runs.
        since = Diagnosis.objects.filter(namespace=OuterRef("namespace"), finished_at__gte=OuterRef("created_at"))
        last = since.filter(result__run=OuterRef("pk")).order_by("-finished_at").values("finished_at")[:1]
        proposed = Proposal.objects.filter(run=OuterRef("pk")).values("started_at")
        latest = Run.latest_of_each().values_list("namespace", "pk", Subquery(last), Subquery(proposed))
        # Failures with one cause share a fix, so wait until all of a run's diagnoses are done.
        queued = Diagnosis.objects.filter(state=Diagnosis.State.WAITING).order_by()
        unfinished = set(queued.values_list("result__run", flat=True).distinct())
        due = {
            namespace_id: (run_id, diagnosed_at)
            for namespace_id, run_id, diagnosed_at, proposed_at in latest
            if diagnosed_at and run_id not in unfinished and (not proposed_at or proposed_at < diagnosed_at)
        }
        handing_over = set(handed_over_fixes().values_list("namespace", flat=True))
        waiting = set(
            Fix.objects.filter(status__in=UNSETTLED).order_by().values_list("namespace", flat=True).distinct()
        )
    for namespace in Namespace.objects.filter(pk__in=waiting | handing_over | due.keys()):
        with within(namespace), JOB.skipping_if_failed(f"Following up the fixes of {namespace.slug}"):
            lapse_approvals()
            close_needless()
            if namespace.pk in handing_over and handed_over_fixes().filter(
                changed_at__lt=(run := Run.latest()).started_at
            ):
                Verification.objects.get_or_create(run=run, defaults={"namespace": namespace})
            if namespace.pk in due:
                _queue_proposal(namespace, *due[namespace.pk])


def _propose(proposal: Proposal) -> None:
    propose_fixes(run=proposal.run, actor=ACTOR)


def _judge(verification: Verification) -> None:
    actor = verification.run.started_by
    if verification.run.label != VERIFICATION_RUN.label:
        judge_handed_over(run=verification.run, actor=actor)
    elif judge_fixes(run=verification.run, actor=actor):
        _queue_verification(verification.namespace, actor)
