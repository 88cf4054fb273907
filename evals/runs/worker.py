"""Carries out many runs in one event loop: for a command until they end, for the job through a slice of time."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext, suppress
from dataclasses import replace
from functools import partial

from asgiref.sync import async_to_sync
from django.conf import settings
from django.db import connection

from core.database import UNREACHABLE, in_database
from core.errors import Refused
from core.timeouts import Busy, explain_outage
from evals.grading.pool import GraderPool
from evals.models import Run
from evals.runs.answers import open_examiner
from evals.runs.completion import compare_with_manuals, finish_run
from evals.runs.leases import CUT_OFF_BY_HAND, RENEW_EVERY_S, ClaimedRun, claim_due, claim_now, fail_run, renew_all
from evals.runs.requests import JOB, RunRequest
from evals.runs.runner import Runner
from evals.targets.store import AnyTarget, ResolvedTarget
from jobs import lanes, queue
from jobs.leases import LeaseLost
from tenants.models import Namespace
from tenants.scoping import across_namespaces, within

logger = logging.getLogger(__name__)

POLL_S = 0.5
MAX_RUNS_AT_ONCE = 200
# Database calls wait in one line. With every claim in that line, no run could load its queries before the last claim.
CLAIMS_AT_ONCE = 4
LOOK_AGAIN_S = 3.0
RETRY_RENEWAL_S = 0.1

Task = asyncio.Task[object]


class Watcher:
    """Is told how runs are going. This base class shows nothing and never stops them."""

    def waiting(self, namespace: Namespace) -> None:
        """Another process holds this namespace, or its run."""

    def started(self, claim: ClaimedRun) -> None:
        """A run has started, or been resumed."""

    def advanced(self, claim: ClaimedRun, queries: int) -> None:
        """So many more queries have their outcome."""

    def wants_to_stop(self) -> bool:
        return False


class _UntilStopped(Watcher):
    def wants_to_stop(self) -> bool:
        return queue.stopping()


def run_now(
    *, namespaces: Sequence[Namespace], request: RunRequest, actor: str, watcher: Watcher | None = None
) -> list[Run]:
    """Run each namespace here and now, side by side. Stopped runs can be resumed, and are returned unfinished."""
    worker = Worker(watcher or Watcher())
    async_to_sync(worker.run_each)(namespaces, request, actor)
    return [worker.runs[namespace.pk] for namespace in namespaces if namespace.pk in worker.runs]


def carry_out_runs() -> None:
    """The background job."""
    # Enqueued beforehand too, so that if this worker dies, another takes over as soon as the leases lapse.
    _come_back(after_s=LOOK_AGAIN_S)
    work_on_due_runs(seconds=queue.SLICE_S, watcher=_UntilStopped())
    _come_back(after_s=1)


def work_on_due_runs(*, seconds: float, watcher: Watcher | None = None) -> None:
    """Take whatever runs are due until none is left. After `seconds`, finish the queries in hand and leave the rest."""
    async_to_sync(Worker(watcher or Watcher(), deadline=time.monotonic() + seconds).run_due)()


class Worker:
    def __init__(self, watcher: Watcher, deadline: float = float("inf")) -> None:
        self.runs: dict[int, Run] = {}
        self._watcher = watcher
        self._deadline = deadline
        self._slots = asyncio.Semaphore(settings.PLANARA_MAX_IN_FLIGHT)
        self._grader = GraderPool()
        self._claiming = asyncio.Semaphore(CLAIMS_AT_ONCE)

    async def run_each(self, namespaces: Sequence[Namespace], request: RunRequest, actor: str) -> None:
        room = asyncio.Semaphore(MAX_RUNS_AT_ONCE)

        async def run(namespace: Namespace) -> None:
            async with room:
                with within(namespace):
                    await self._run_one(namespace, request, actor)

        pending: set[Task] = {asyncio.create_task(run(namespace)) for namespace in namespaces}
        async with self._grader:
            while pending:
                pending = await self._wait(pending)

    async def run_due(self) -> None:
        pending: dict[Task, ClaimedRun] = {}
        renewing = asyncio.create_task(_keep_leases(pending))
        try:
            async with self._grader:
                await self._claim_until_none_is_left(pending)
        finally:
            renewing.cancel()

    async def _claim_until_none_is_left(self, pending: dict[Task, ClaimedRun]) -> None:
        while True:
            claims = []
            if not self._out_of_time() and not self._watcher.wants_to_stop():
                # A few at a time, in line with its runs' saves. So a busy worker leaves the rest to other clusters.
                most = min(CLAIMS_AT_ONCE, MAX_RUNS_AT_ONCE - len(pending))
                claims = await in_database(claim_due, most=most, besides=[one.run.pk for one in pending.values()])
                for claim in claims:
                    pending[asyncio.create_task(self._carry_out(claim, on_stop=claim.lease.release))] = claim
            if not pending:
                return
            # After the slice, a slow target's last answers must not keep the paused runs from going on.
            with lanes.busy_with() if self._out_of_time() else nullcontext():
                left = await self._wait(set(pending), seconds=0 if len(claims) == CLAIMS_AT_ONCE else POLL_S)
            for task in pending.keys() - left:
                del pending[task]

    async def _wait(self, tasks: set[Task], seconds: float = POLL_S) -> set[Task]:
        stopping = self._watcher.wants_to_stop()
        for task in tasks if stopping else ():
            task.cancel()
        done, pending = await asyncio.wait(tasks, timeout=None if stopping else seconds)
        for task in done:
            if not task.cancelled() and (error := task.exception()):
                if isinstance(error, UNREACHABLE):
                    logger.error("A run could not be carried out. %s", explain_outage(error, to_operator=True))
                else:
                    logger.error("A run could not be carried out", exc_info=error)
        return pending

    async def _run_one(self, namespace: Namespace, request: RunRequest, actor: str) -> None:
        while not (claim := await self._claim(namespace, request, actor)):
            self._watcher.waiting(namespace)
            await asyncio.sleep(POLL_S)
        self.runs[namespace.pk] = claim.run
        if not await self._carry_out(claim, on_stop=claim.cut_off):
            await in_database(claim.run.refresh_from_db)

    async def _claim(self, namespace: Namespace, request: RunRequest, actor: str) -> ClaimedRun | None:
        def claim() -> ClaimedRun | None:
            # A held namespace waits outside the semaphore, where it keeps no other from its claim.
            with suppress(Busy):
                return claim_now(namespace=namespace, request=request, actor=actor)
            return None

        async with self._claiming:
            return await in_database(claim)

    async def _carry_out(self, claim: ClaimedRun, *, on_stop: Callable[[], object]) -> bool:
        """True if it completed the run."""
        with within(claim.run.namespace):
            try:
                self._watcher.started(claim)
                self._grader.expect(claim.run.total)
                async with open_examiner(
                    namespace=claim.run.namespace,
                    target=self._within_share(claim.snapshot.target),
                    slots=self._slots,
                    grader=self._grader,
                ) as examiner:
                    is_done = await Runner(
                        claim=claim,
                        examiner=examiner,
                        should_pause=self._out_of_time,
                        on_progress=partial(self._watcher.advanced, claim),
                    ).ask_all()
                await (_finish(claim) if is_done else in_database(claim.lease.release))
                logger.info("Run %s is %s", claim.run.pk, claim.run.state, extra={"exit_code": claim.run.exit_code})
                return is_done
            except* asyncio.CancelledError:
                await in_database(on_stop)
            except* LeaseLost:
                logger.warning("Run %s was cancelled, or taken over by another process", claim.run.pk)
            except* Busy:
                logger.warning("Run %s found its namespace held by other work, and is left to be resumed", claim.run.pk)
                await in_database(on_stop)
            except* UNREACHABLE as errors:
                # No fault of the run's. Its lease lapses, as after a kill.
                logger.error("Run %s is left to be resumed. %s", claim.run.pk, explain_outage(errors, to_operator=True))
            except* Exception:
                # One namespace's trouble must not stop another's run.
                logger.exception("Run %s crashed", claim.run.pk)
                await in_database(
                    fail_run, run=claim.run, lease=claim.lease.token, reason="The run crashed. See the log."
                )
        return False

    def _within_share(self, target: AnyTarget | Refused) -> AnyTarget | Refused:
        """In the job, no run may hold more than half of the slots, so one slow target can't take them all."""
        share = max(settings.PLANARA_MAX_IN_FLIGHT // 2, 1)
        if math.isinf(self._deadline) or not isinstance(target, ResolvedTarget) or target.config.concurrency <= share:
            return target
        return replace(target, config=target.config.model_copy(update={"concurrency": share}))

    def _out_of_time(self) -> bool:
        return time.monotonic() > self._deadline


async def _keep_leases(pending: Mapping[Task, ClaimedRun]) -> None:
    """On a connection of its own. On a busy machine, a run's own renewal may wait in line for longer than its lease."""

    def renew(claims: list[ClaimedRun]) -> None:
        with closing(connection):
            renew_all(claims)

    thread, pause = ThreadPoolExecutor(1), RENEW_EVERY_S
    try:
        while True:
            await asyncio.sleep(pause)
            # After an outage, other workers take lapsed runs as soon as the database is back.
            pause = RETRY_RENEWAL_S
            with suppress(*UNREACHABLE):
                if claims := [claim for task, claim in pending.items() if not task.done()]:
                    await asyncio.wrap_future(thread.submit(renew, claims))
                pause = RENEW_EVERY_S
    finally:
        thread.shutdown(wait=False)


async def _finish(claim: ClaimedRun) -> None:
    """This needs the namespace's lock. The lease must not lapse during the wait for it."""

    async def keep_lease() -> None:
        with suppress(*UNREACHABLE):
            while True:
                await asyncio.sleep(RENEW_EVERY_S)
                await in_database(claim.lease.renew)

    renewing = asyncio.create_task(keep_lease())
    try:
        await compare_with_manuals(claim)
        await in_database(finish_run, claim)
    finally:
        renewing.cancel()


def _come_back(*, after_s: float) -> None:
    with across_namespaces():
        if Run.objects.filter(state__in=Run.UNFINISHED).exclude(CUT_OFF_BY_HAND).exists():
            JOB.enqueue(after_s=after_s)
