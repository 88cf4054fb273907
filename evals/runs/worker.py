"""The workers' job of carrying out runs."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection, Sequence
from datetime import timedelta
from functools import partial
from uuid import UUID, uuid4

from asgiref.sync import async_to_sync
from django.conf import settings
from django.db import OperationalError, transaction
from django.db.models import F, Q, QuerySet, Value
from django.db.models.functions import Now
from django.utils import timezone

from core.database import UNREACHABLE, copy_rows, in_database
from evals import schedules
from evals.models import Result, Run
from evals.runs.answers import Grader, open_examiner
from evals.runs.completion import compare_with_manuals, fail_run, finish_run
from evals.runs.leases import LEASE, Claim, LeaseLost
from evals.runs.requests import JOB, RunRequest, Snapshot, new_run, take_snapshot
from evals.runs.runner import Runner
from evals.scoring.outcomes import Outcome
from jobs import queue
from tenants.models import Namespace
from tenants.scoping import across_namespaces, within

# PART Decides who takes a run: starts it, resumes it after a cut, or marks it abandoned.

logger = logging.getLogger(__name__)

RESUME_WITHIN = timedelta(minutes=15)
MAX_DEATHS = 3
LIVE = Q(lease_until__gt=Now())
STALE = Q(lease_until__lt=Now() - RESUME_WITHIN)
# A worker leaves these to `--resume`: the person who started one may since have changed their mind.
CUT_OFF_BY_HAND = Q(lease__isnull=False) & (Q(staging=True) | Q(locking=True))
TOO_OLD = "It was cut off, and not resumed within 15 minutes."
CHANGED = "It was cut off, and its queries, target or baseline have changed since."


@transaction.atomic
def claim_now(*, namespace: Namespace, request: RunRequest, actor: str) -> Claim | None:
    """A run for a command: one that was cut off, or else a new one. None while another process's run is in the way."""
    namespace.lock()
    running = Run.objects.select_for_update().filter(state=Run.State.RUNNING)
    _abandon(running.filter(STALE), TOO_OLD)
    fresh = new_run(namespace=namespace, request=request, actor=actor)
    # Staging runs may go side by side, so one is in the way only of the command that would resume it.
    rivals = running.filter(staging=request.staging)
    if not request.staging and rivals.filter(LIVE).exists():
        return None
    snapshot = take_snapshot(request)
    if request.resume or not (request.staging or request.lock):
        # Django would make an expression of each id in a bare list.
        ids = Value(snapshot.revision_ids, Run._meta.get_field("revision_ids"))
        same = rivals.filter(snapshot_digest=snapshot.digest, revision_ids=ids, request=fresh.request)
        if cut_off := same.exclude(LIVE).first():
            return _take(cut_off, namespace, request, snapshot)
        if same.exists():
            return None
    if not request.staging:
        _abandon(rivals, "It was cut off, and a new run took its place.")
    return _take(fresh, namespace, request, snapshot)


def claim_due(*, most: int, besides: Collection[UUID] = ()) -> list[Claim]:
    """Runs for a worker, from any namespace: those that wait, and those that have lost their holder."""
    wanted = ("namespace", "lease", "deaths")
    with across_namespaces():
        due = Run.objects.filter(state__in=Run.UNFINISHED).exclude(LIVE).exclude(CUT_OFF_BY_HAND & ~STALE)
        runs = list(due.exclude(pk__in=besides).select_related("namespace").only(*wanted).order_by("created_at"))
    claims: list[Claim] = []
    for run in runs:
        if len(claims) >= most:
            break
        if run.lease and run.deaths + 2 == MAX_DEATHS and _a_last_try_is_on():
            continue
        with within(run.namespace):
            try:
                claims += filter(None, [_claim_for_worker(run.namespace, run.pk)])
            except OperationalError:
                raise
            except Exception as error:
                logger.exception("Run %s could not be started", run.pk)
                fail_run(run=run, reason=f"The run could not be started ({type(error).__name__}). See the log.")
    return claims


def _a_last_try_is_on() -> bool:
    """Runs take their last tries in turn, each until it saves something, so that only the deadly one is given up."""
    with across_namespaces():
        return Run.objects.filter(LIVE, state=Run.State.RUNNING, deaths__gte=MAX_DEATHS - 1).exists()


@transaction.atomic
def _claim_for_worker(namespace: Namespace, run_id: UUID) -> Claim | None:
    namespace.lock()
    this = Run.objects.select_for_update().filter(pk=run_id, state__in=Run.UNFINISHED).exclude(LIVE)
    if not (run := this.first()):
        return None
    request = RunRequest.model_validate(run.request)
    if run.state == Run.State.QUEUED:
        if not run.staging and Run.objects.filter(state=Run.State.RUNNING, staging=False).exists():
            return None
        return _take(run, namespace, request, take_snapshot(request))
    if this.filter(CUT_OFF_BY_HAND).exists():
        _abandon(this.filter(STALE), TOO_OLD)
        return None
    if run.lease and run.deaths + 1 >= MAX_DEATHS:
        fail_run(run=run, reason=f"The run was given up: its worker died {MAX_DEATHS} times with no progress between.")
        return None
    snapshot = take_snapshot(request)
    # A run that was only handed from one slice of work to the next goes on with the queries that it began with.
    unchanged = run.snapshot_digest == snapshot.digest and (not run.lease or run.revision_ids == snapshot.revision_ids)
    if unchanged and not this.filter(STALE).exists():
        return _take(run, namespace, request, snapshot)
    _abandon(this, TOO_OLD if unchanged else CHANGED)
    if run.staging or not namespace.is_active:
        return None
    # The night's run must still happen.
    request = request.model_copy(update={"retry_of": None})
    return _take(new_run(namespace=namespace, request=request, actor=run.started_by), namespace, request, snapshot)


def _take(run: Run, namespace: Namespace, request: RunRequest, snapshot: Snapshot) -> Claim:
    resumed = run.state == Run.State.RUNNING
    if not resumed:
        snapshot.copy_to(run)
        run.state, run.started_at = Run.State.RUNNING, timezone.now()
    lease = uuid4()
    run.deaths += run.lease is not None
    run.namespace, run.lease, run.lease_until = namespace, lease, Now() + LEASE
    run.save()
    if request.retry_of and not resumed:
        _carry_over(run, request.retry_of)
    return Claim(run, lease, request, snapshot, resumed)


def _carry_over(run: Run, earlier: UUID) -> None:
    """Keep the graded results that a new run would compare in the same way. The rest is asked."""
    if Run.latest().pk != earlier:
        return
    kept = Result.objects.filter(run=earlier, run__grader=run.grader, revision__version=F("query__version"))
    kept = kept.filter(run__baseline=run.baseline).exclude(outcome=Outcome.ERROR)
    same = [field.attname for field in Result._meta.fields if field.name not in ("id", "run", "carried")]
    copy_rows(kept, into=Result, same=same, run_id=Value(run.pk), carried=Value(True))


def _abandon(runs: QuerySet[Run], why: str) -> None:
    runs.update(state=Run.State.ABANDONED, lease=None, finished_at=timezone.now(), note=why)


# PART Drives many runs in one event loop: for a command until they end, for a worker through a slice of time.

POLL_S = 0.5
MAX_RUNS_AT_ONCE = 200
# The database takes its work in turn, so with all claims queued no run could load its queries before the last.
CLAIMS_AT_ONCE = 4


class Watcher:
    """Hears how runs are going. This one says nothing and never stops them."""

    def waiting(self, namespace: Namespace) -> None:
        """Another process holds this namespace's run."""

    def started(self, claim: Claim) -> None:
        """A run has started, or been resumed."""

    def advanced(self, claim: Claim, queries: int) -> None:
        """So many more queries have their outcome."""

    def wants_to_stop(self) -> bool:
        return False


def run_now(
    *, namespaces: Sequence[Namespace], request: RunRequest, actor: str, watcher: Watcher | None = None
) -> list[Run]:
    """Run each namespace here and now, side by side. Stopped runs can be resumed, and are returned unfinished."""
    driver = Worker(watcher or Watcher())
    async_to_sync(driver.run_each)(namespaces, request, actor)
    return [driver.runs[namespace.pk] for namespace in namespaces if namespace.pk in driver.runs]


def work_on_due_runs(*, seconds: float, watcher: Watcher | None = None) -> None:
    """Take whatever runs are due until none is left. After `seconds`, finish the queries in hand and leave the rest."""
    async_to_sync(Worker(watcher or Watcher(), deadline=time.monotonic() + seconds).run_due)()


class Worker:
    def __init__(self, watcher: Watcher, deadline: float = float("inf")) -> None:
        self.runs: dict[int, Run] = {}
        self._watcher = watcher
        self._deadline = deadline
        self._slots = asyncio.Semaphore(settings.PLANARA_MAX_IN_FLIGHT)
        self._grader = Grader()
        self._claiming = asyncio.Semaphore(CLAIMS_AT_ONCE)

    async def run_each(self, namespaces: Sequence[Namespace], request: RunRequest, actor: str) -> None:
        room = asyncio.Semaphore(MAX_RUNS_AT_ONCE)

        async def run(namespace: Namespace) -> None:
            async with room:
                with within(namespace):
                    await self._run_one(namespace, request, actor)

        pending = {asyncio.create_task(run(namespace)) for namespace in namespaces}
        async with self._grader:
            while pending:
                pending = await self._wait(pending)

    async def run_due(self) -> None:
        async with self._grader:
            await self._claim_until_none_is_left()

    async def _claim_until_none_is_left(self) -> None:
        pending: dict[asyncio.Task[None], UUID] = {}
        while True:
            if not self._out_of_time() and not self._watcher.wants_to_stop():
                claims = await in_database(claim_due, most=MAX_RUNS_AT_ONCE - len(pending), besides=[*pending.values()])
                for claim in claims:
                    pending[asyncio.create_task(self._carry_out(claim, on_stop=claim.pause))] = claim.run.pk
            if not pending:
                return
            pending = {task: pending[task] for task in await self._wait(set(pending))}

    async def _wait(self, tasks: set[asyncio.Task[None]]) -> set[asyncio.Task[None]]:
        stopping = self._watcher.wants_to_stop()
        for task in tasks if stopping else ():
            task.cancel()
        done, pending = await asyncio.wait(tasks, timeout=None if stopping else POLL_S)
        for task in done:
            if not task.cancelled() and (error := task.exception()):
                logger.error("A run could not be carried out", exc_info=error)
        return pending

    async def _run_one(self, namespace: Namespace, request: RunRequest, actor: str) -> None:
        while not (claim := await self._claim(namespace, request, actor)):
            self._watcher.waiting(namespace)
            await asyncio.sleep(POLL_S)
        self.runs[namespace.pk] = claim.run
        await self._carry_out(claim, on_stop=claim.cut_off)
        await in_database(claim.run.refresh_from_db)

    async def _claim(self, namespace: Namespace, request: RunRequest, actor: str) -> Claim | None:
        async with self._claiming:
            return await in_database(claim_now, namespace=namespace, request=request, actor=actor)

    async def _carry_out(self, claim: Claim, *, on_stop: Callable[[], None]) -> None:
        with within(claim.run.namespace):
            try:
                self._watcher.started(claim)
                async with open_examiner(
                    namespace=claim.run.namespace, target=claim.snapshot.target, slots=self._slots, grader=self._grader
                ) as examiner:
                    is_whole = await Runner(
                        claim=claim,
                        examiner=examiner,
                        should_pause=self._out_of_time,
                        on_progress=partial(self._watcher.advanced, claim),
                    ).ask_all()
                if is_whole:
                    await compare_with_manuals(claim)
                await in_database(partial(finish_run, claim) if is_whole else claim.pause)
                logger.info("Run %s is %s", claim.run.pk, claim.run.state, extra={"exit_code": claim.run.exit_code})
            except* asyncio.CancelledError:
                await in_database(on_stop)
            except* LeaseLost:
                logger.warning("Run %s was cancelled, or taken over by another process", claim.run.pk)
            except* UNREACHABLE:
                # No fault of the run's. Its lease lapses, as after a kill.
                logger.exception("Run %s lost the database, and is left to be resumed", claim.run.pk)
            except* Exception:
                # One namespace's trouble must not stop another's run.
                logger.exception("Run %s crashed", claim.run.pk)
                await in_database(fail_run, run=claim.run, lease=claim.lease, reason="The run crashed. See the log.")

    def _out_of_time(self) -> bool:
        return time.monotonic() > self._deadline


# PART The workers' job of carrying out runs.

LOOK_AGAIN_S = 3.0


class UntilStopped(Watcher):
    def wants_to_stop(self) -> bool:
        return queue.stopping()


def carry_out_runs() -> None:
    # Beforehand too: if this worker dies, another takes over as the leases lapse, and not a tick later.
    _come_back(after_s=LOOK_AGAIN_S)
    work_on_due_runs(seconds=queue.SLICE_S, watcher=UntilStopped())
    _come_back(after_s=1)
    schedules.HEARTBEAT_JOB.enqueue()


def _come_back(*, after_s: float) -> None:
    with across_namespaces():
        if Run.objects.filter(state__in=Run.UNFINISHED).exclude(CUT_OFF_BY_HAND).exists():
            JOB.enqueue(after_s=after_s)
