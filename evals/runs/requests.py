"""Asking for a run, and calling one off."""

from uuid import UUID

from django.db import transaction
from django.utils import timezone
from pydantic import BaseModel, ConfigDict, Field

from evals.models import Run, Target
from evals.queries.spec import Label
from tenants import audit, work
from tenants.errors import Refused
from tenants.models import Namespace

JOB = "evals.runs.job.carry_out_runs"


class RunRequest(BaseModel):
    model_config = ConfigDict(frozen=True)

    target: str = Target.DEFAULT
    # It may hold a secret, so it is never stored, and only the command that was given it can resume its run.
    url: str | None = Field(None, exclude=True, repr=False)
    send_headers: bool = False
    lock: bool = False
    leave_out_errors: bool = False
    accept_failures: bool = False
    resume: bool = Field(False, exclude=True)
    # Keep this run's graded results, and ask only what ended in error.
    retry_of: UUID | None = None
    # Ask nothing: grade this run's stored answers by today's checks.
    regrade_of: UUID | None = None
    # Compare with this `BaselineFile`, and with nothing that the namespace has locked or earned.
    baseline_file: int | None = None
    # A name for what is being tried, such as a commit.
    label: Label = ""

    @property
    def staging(self) -> bool:
        return self.url is not None or self.target != Target.DEFAULT or bool(self.regrade_of or self.baseline_file)


def new_run(*, namespace: Namespace, request: RunRequest, actor: str) -> Run:
    if request.staging and request.lock:
        raise Refused("A staging run can't lock a baseline. To lock one anyway, name it: lock_baseline --run ID.")
    if request.regrade_of:
        Run.named(request.regrade_of).require_complete()
    if request.retry_of and (request.staging or request.retry_of != Run.latest().pk):
        raise Refused("Only the errors of the stored target's latest run can be asked again. Start a new run instead.")
    return Run(
        namespace=namespace,
        started_by=actor,
        request=request.model_dump(mode="json", exclude_defaults=True),
        staging=request.staging,
        locking=request.lock,
        baseline_file_id=request.baseline_file,
    )


@transaction.atomic
def queue_run(*, namespace: Namespace, request: RunRequest, actor: str) -> Run:
    """Leave a run for a worker. Asking again for one that is still waiting gives that one."""
    if request.url is not None:
        raise Refused("A run against another URL can be made only at the shell.")
    namespace.lock()
    run = new_run(namespace=namespace, request=request, actor=actor)
    work.enqueue(JOB)
    if waiting := Run.objects.filter(state=Run.State.QUEUED, request=run.request).first():
        return waiting
    run.save()
    return run


@transaction.atomic
def cancel_run(*, run: Run, actor: str) -> None:
    """Whoever holds the run finds out at their next save, and stops."""
    cancelled = Run.objects.filter(pk=run.pk, state__in=Run.UNFINISHED).update(
        state=Run.State.CANCELLED, finished_at=timezone.now(), lease=None, note=f"Cancelled by {actor}."
    )
    if not cancelled:
        raise Refused("This run has already ended.")
    audit.record(namespace=run.namespace, actor=actor, action="run_cancelled", summary=f"Cancelled run {run.pk}.")
