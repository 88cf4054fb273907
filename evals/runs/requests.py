"""Asking for a run: the request, the snapshot that it starts from, its progress, and cancelling it."""

import difflib
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Count, QuerySet
from django.db.models.functions import Now
from django.utils import timezone
from pydantic import BaseModel, ConfigDict, Field, InstanceOf

from core.errors import Refused
from core.text import one_line
from evals.domain.outcomes import Rules
from evals.domain.spec import RUNS_NIGHTLY, Label, digest
from evals.domain.summary import Tally
from evals.model_grading import grader_signature
from evals.models import Baseline, Query, Result, Revision, Run, RunRules, Target
from evals.runs.recorded import RecordedAnswers
from evals.targets.functions import PythonFunction
from evals.targets.store import AnyTarget, FunctionTarget, resolve_target
from jobs.queue import Job
from tenants import audit
from tenants.compiled import Compiled
from tenants.models import Namespace

JOB = Job("runs", lanes=2)
# A worker starts as soon as a run is queued, so a run that waits this long has none.
UNATTENDED_AFTER = timedelta(seconds=20)


class RunRequest(BaseModel):
    model_config = ConfigDict(frozen=True)

    target: str = Target.DEFAULT
    # It may hold a secret, so it is never stored, and only the command that was given it can resume its run.
    url: str | None = Field(None, exclude=True, repr=False)
    send_headers: bool = False
    # These two are live objects that only a command can make, and are never stored. So no worker can come by one.
    function: InstanceOf[PythonFunction] | None = Field(None, exclude=True)
    answers: InstanceOf[RecordedAnswers] | None = Field(None, exclude=True, repr=False)
    # Only the queries that have any of these.
    tags: tuple[Label, ...] = ()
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
        is_other = self.needs_shell or self.target != Target.DEFAULT
        return is_other or bool(self.regrade_of or self.baseline_file or self.tags)

    @property
    def needs_shell(self) -> bool:
        return any(given is not None for given in (self.url, self.function, self.answers))


@dataclass(frozen=True)
class Snapshot:
    """What a run depends on, as it stood when the run started."""

    revision_ids: list[int]
    # A target that can't be used still gets its run, so that the trouble is alerted like any other.
    target: AnyTarget | Refused
    rules: Rules
    grader: str
    baseline: Baseline | None
    answers: RecordedAnswers | None = None

    @property
    def digest(self) -> str:
        """Covers everything except the queries."""
        target = "" if isinstance(self.target, Refused) else self.target.digest
        target = self.answers.digest if self.answers else target
        return digest([target, self.rules.model_dump(), self.grader, self.baseline and self.baseline.pk])

    @property
    def shown_target(self) -> dict[str, Any]:
        if self.answers:
            return {"answers": self.answers.report.model_dump()}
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
    stored = request.model_dump(mode="json", exclude_defaults=True) | ({"recorded": True} if request.answers else {})
    if request.regrade_of:
        (earlier := Run.named(request.regrade_of)).require_complete()
        stored |= {name: earlier.request[name] for name in ("tags", "recorded") if name in earlier.request}
    if request.retry_of and (request.staging or request.retry_of != Run.latest().pk):
        raise Refused("Only the errors of the stored target's latest run can be asked again. Start a new run instead.")
    return Run(
        namespace=namespace,
        started_by=actor,
        request=stored,
        staging=request.staging,
        locking=request.lock,
        baseline_file_id=request.baseline_file,
    )


@transaction.atomic
def queue_run(*, namespace: Namespace, request: RunRequest, actor: str, is_scheduled: bool = False) -> Run:
    """Leave a run for a worker. Asking again for one that is still waiting gives that one."""
    if request.needs_shell:
        raise Refused("A run against another URL, a function or a file can be made only at the shell.")
    namespace.lock()
    run = new_run(namespace=namespace, request=request, actor=actor)
    JOB.enqueue()
    if waiting := Run.objects.filter(state=Run.State.QUEUED, request=run.request).first():
        return waiting
    run.save()
    if not is_scheduled:
        audit_start(run)
    return run


def audit_start(run: Run) -> None:
    summary = f"Started {'staging ' * run.staging}run {run.pk}{', to lock a baseline' * run.locking}."
    audit.record(namespace=run.namespace, actor=run.started_by, action="run_started", summary=summary)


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
    return Snapshot(
        revision_ids=_revision_ids(request),
        target=Refused("Stored answers are graded, so no target is asked.")
        if request.regrade_of or request.answers
        else usable_target(request),
        rules=RunRules.current(),
        grader=grader_signature(),
        baseline=None if request.baseline_file else Baseline.current(),
        answers=request.answers,
    )


def revisions_to_run(tags: Collection[str] = ()) -> QuerySet[Revision]:
    current = Revision.current().filter(query__status__in=RUNS_NIGHTLY).order_by("id")
    return current.filter(query__tags__overlap=list(tags)) if tags else current


def _revision_ids(request: RunRequest) -> list[int]:
    if request.regrade_of:
        return _answered(revisions_to_run(), request.regrade_of)
    if request.tags:
        return list(revisions_to_run(request.tags).values_list("id", flat=True))
    return [row.id for row in _all_revisions()]


@Compiled
def _all_revisions() -> QuerySet[Revision, Any]:
    return revisions_to_run().values_list("id")


def tags_in_use() -> set[str]:
    lists = Query.objects.filter(status__in=RUNS_NIGHTLY).order_by().values_list("tags", flat=True).distinct()
    return {tag for tags in lists for tag in tags}


def unknown_tags(tags: Iterable[str], known: Collection[str]) -> str:
    """An error message for the first tag that no query has. Else blank."""
    for tag in tags:
        if tag not in known:
            by_case = {name.casefold(): name for name in known}
            near = [by_case[name] for name in difflib.get_close_matches(tag.casefold(), by_case, n=5)]
            names = ", ".join(one_line(name, 80) for name in near or sorted(known)[:20])
            advice = f"Did you mean {names}?" if near else f"Tags in use: {names or 'none'}."
            return f"No golden, approved or trial query has the tag “{one_line(tag, 80)}”. {advice}"
    return ""


def usable_target(request: RunRequest) -> AnyTarget | Refused:
    if request.function:
        return FunctionTarget(request.function)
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
