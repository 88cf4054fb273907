"""The background job for fixes: proposes them after diagnosis, and judges them after their run. It never approves."""

from django.db import transaction
from django.db.models import Max, Q

from core.errors import Refused
from diagnosis.fixes.life_cycle import lapse_approvals
from diagnosis.fixes.proposals import propose_fixes
from diagnosis.fixes.verification import VERIFICATION_RUN, applied_fixes, judge_fixes
from diagnosis.models import Diagnosis, Fix, Proposal, Verification
from diagnosis.models.fixes import FixStatus
from evals.models import Run
from evals.runs.requests import queue_run
from jobs.leases import work_through
from jobs.queue import Job
from knowledge.tuning.versions import catch_up_file, catch_up_files
from tenants.models import Namespace
from tenants.scoping import across_namespaces, within

JOB = Job("fixes")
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
    if not applied_fixes().exists():
        raise Refused("No fix is applied and waiting to be verified.")
    catch_up_file(namespace)
    _queue_verification(namespace, actor)


def _queue_verification(namespace: Namespace, actor: str) -> None:
    run = queue_run(namespace=namespace, request=VERIFICATION_RUN, actor=actor)
    Verification.objects.get_or_create(run=run, defaults={"namespace": namespace})
    JOB.enqueue(after_s=LOOK_AGAIN_S)


def _find_due() -> None:
    with across_namespaces():
        complete = Run.objects.filter(state=Run.State.COMPLETE, staging=False)
        newest_first = complete.order_by("namespace_id", "-finished_at")
        latest = list(newest_first.distinct("namespace_id").values_list("pk", flat=True))
        diagnoses = Diagnosis.objects.filter(result__run__in=latest).order_by()
        # Failures with one cause share a fix, so wait until all of a run's diagnoses are done.
        unfinished = diagnoses.filter(state=Diagnosis.State.WAITING).values("result__run")
        ready = diagnoses.exclude(result__run__in=unfinished).values_list("namespace", "result__run")
        proposed = dict(Proposal.objects.filter(run__in=latest).values_list("run", "started_at"))
        due = {
            namespace_id: (run_id, last)
            for namespace_id, run_id, last in ready.annotate(last=Max("finished_at"))
            if run_id not in proposed or proposed[run_id] < last
        }
        approving = set(Fix.objects.filter(status=FixStatus.APPROVED).values_list("namespace", flat=True))
    for namespace in Namespace.objects.filter(pk__in=approving | due.keys()):
        with within(namespace):
            lapse_approvals()
            if namespace.pk in due:
                run_id, last = due[namespace.pk]
                again = {"namespace": namespace, "state": Proposal.State.WAITING, "attempts": 0, "started_at": last}
                Proposal.objects.update_or_create(run_id=run_id, defaults=again)


def _propose(proposal: Proposal) -> None:
    propose_fixes(run=proposal.run, actor=ACTOR)


def _judge(verification: Verification) -> None:
    actor = verification.run.started_by
    if judge_fixes(run=verification.run, actor=actor):
        _queue_verification(verification.namespace, actor)
