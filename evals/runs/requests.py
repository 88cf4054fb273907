"""Asking for a run: the request, the snapshot that it starts from, its progress, and cancelling it."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Count, QuerySet
from django.db.models.functions import Now
from django.utils import timezone
from pydantic import BaseModel, ConfigDict, Field

from core.errors import Refused
from evals.domain.outcomes import Rules
from evals.domain.spec import RUNS_NIGHTLY, Label, digest
from evals.domain.summary import Tally
from evals.model_grading import grader_signature
from evals.models import Baseline, Result, Revision, Run, RunRules, Target
from evals.targets.store import AnyTarget, resolve_target
from jobs.queue import Job
from tenants import audit
from tenants.models import Namespace

JOB = Job("runs")
# A worker starts as soon as a run is queued, so a run that waits this long has none.
UNATTENDED_AFTER = timedelta(seconds=20)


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


@dataclass(frozen=True)
class Snapshot:
    """What a run depends on, as it stood when the run started."""

    revision_ids: list[int]
    # A target that can't be used still gets its run, so that the trouble is alerted like any other.
    target: AnyTarget | Refused
    rules: Rules
    grader: str
    baseline: Baseline | None

    @property
    def digest(self) -> str:
        """Covers everything except the queries."""
        target = "" if isinstance(self.target, Refused) else self.target.digest
        return digest([target, self.rules.model_dump(), self.grader, self.baseline and self.baseline.pk])

    @property
    def shown_target(self) -> dict[str, Any]:
        return {} if isinstance(self.target, Refused) else self.target.snapshot

    def copy_to(self, run: Run) -> None:
        run.revision_ids, run.total = self.revision_ids, len(self.revision_ids)
        run.target, run.rules, run.grader = self.shown_target, self.rules.model_dump(), self.grader
        run.baseline, run.snapshot_digest = self.baseline, self.digest


@dataclass(frozen=True)
class Progress:
    """How far an unfinished run has come."""

    tally: Tally
    total: int
    # Failed or in error so far, and to be asked again before they count.
    doubtful: int
    # Queued behind a run that is going on.
    behind_another: bool
    # Nothing has taken it, or whatever held it has gone.
    unattended: bool

    @property
    def left(self) -> int:
        return self.total - self.tally.total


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
    JOB.enqueue()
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


def progress_of(run: Run) -> Progress:
    tally = Tally()
    counts = dict(Result.objects.filter(run=run).order_by().values_list("outcome").annotate(count=Count("*")))
    doubtful = counts.pop("", 0)
    for outcome, count in counts.items():
        tally.add(outcome, count)
    attended = Run.objects.filter(state=Run.State.RUNNING, lease_until__gt=Now() - UNATTENDED_AFTER)
    if run.state == Run.State.QUEUED:
        behind = not run.staging and attended.filter(staging=False).exists()
        return Progress(
            tally, run.total, doubtful, behind, not behind and timezone.now() - run.created_at > UNATTENDED_AFTER
        )
    return Progress(
        tally, run.total, doubtful, False, run.state == Run.State.RUNNING and not attended.filter(pk=run.pk).exists()
    )


def take_snapshot(request: RunRequest) -> Snapshot:
    current = Revision.current().filter(query__status__in=RUNS_NIGHTLY).order_by("id")
    return Snapshot(
        revision_ids=_answered(current, request.regrade_of)
        if request.regrade_of
        else list(current.values_list("id", flat=True)),
        target=Refused("Stored answers are graded again, so no target is asked.")
        if request.regrade_of
        else usable_target(request),
        rules=RunRules.current(),
        grader=grader_signature(),
        baseline=None if request.baseline_file else Baseline.current(),
    )


def usable_target(request: RunRequest) -> AnyTarget | Refused:
    try:
        return resolve_target(name=request.target, url=request.url, send_headers=request.send_headers)
    except Refused as refusal:
        return refusal


@transaction.atomic
def save_rules(*, namespace: Namespace, rules: Rules, actor: str) -> None:
    namespace.lock()
    before = dict(RunRules.current())
    changes = [f"{name} from {before[name]} to {value}" for name, value in rules if value != before[name]]
    RunRules.objects.update_or_create(namespace=namespace, defaults={"values": rules.model_dump(exclude_defaults=True)})
    if changes:
        audit.record(namespace=namespace, actor=actor, action="rules_saved", summary=f"Changed {', '.join(changes)}.")


def _answered(current: QuerySet[Revision], run_id: UUID) -> list[int]:
    """The queries whose stored answers still answer them: their checks may have changed, but not their question."""
    results = Result.objects.filter(run=run_id).order_by()
    rows = results.values_list(
        "query_id", "revision__content__query", "revision__content__vars", "revision__content__history"
    )
    asked = {query_id: question for query_id, *question in rows}
    today = current.values_list("id", "query_id", "content__query", "content__vars", "content__history")
    return [revision_id for revision_id, query_id, *question in today if asked.get(query_id) == question]
