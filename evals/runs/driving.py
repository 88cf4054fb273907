"""Drives many runs in one event loop: for a command until they end, for a worker through a slice of time."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from functools import partial
from uuid import UUID

from asgiref.sync import async_to_sync
from django.conf import settings

from evals.models import Run
from evals.runs.claiming import claim_due, claim_now
from evals.runs.examiner import open_examiner
from evals.runs.finishing import fail_run, finish_run
from evals.runs.grader import Grader
from evals.runs.leases import Claim, LeaseLost
from evals.runs.requests import RunRequest
from evals.runs.runner import Runner
from evals.staleness import compare_with_manuals
from tenants.database import UNREACHABLE, in_database
from tenants.models import Namespace
from tenants.scoping import within

logger = logging.getLogger(__name__)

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
    driver = Driver(watcher or Watcher())
    async_to_sync(driver.run_each)(namespaces, request, actor)
    return [driver.runs[namespace.pk] for namespace in namespaces if namespace.pk in driver.runs]


def work_on_due_runs(*, seconds: float, watcher: Watcher | None = None) -> None:
    """Take whatever runs are due until none is left. After `seconds`, finish the queries in hand and leave the rest."""
    async_to_sync(Driver(watcher or Watcher(), deadline=time.monotonic() + seconds).run_due)()


class Driver:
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
