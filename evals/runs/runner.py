"""Asks one run's queries in two passes, and saves their results as it goes.

The first pass asks every query, and settles those that need no statistical test. That shows how steady the namespace
is. The closing pass uses this to test the queries that missed, and gives errors their last try.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import partial
from typing import Any
from uuid import UUID

from django.db import connection
from pydantic import TypeAdapter

from core.database import UNREACHABLE, in_database
from evals.domain import outcomes
from evals.domain.attempts import dump_attempts
from evals.domain.outcomes import Outcome, dimensions_of, error_of, first_answer, graded, unsupported_in
from evals.domain.rates import RateChange, Rates
from evals.grading.reviews import reviewed
from evals.models import Result, Run
from evals.runs.answers import Examiner
from evals.runs.leases import RENEW_EVERY_S, ClaimedRun
from evals.runs.references import comparer_for, expectation_of, fitted_miss_rates, for_stored
from evals.runs.run_queries import RunQuery, load_run_queries, stored_log
from evals.scoring.comparison import Comparer, Expectation, QueryComparison, needs_neighbours
from jobs.leases import LeaseLost

SAVE_EVERY_S = 0.25
# Asking waits for saving beyond these, so that a slow database can't fill the memory.
MAX_WAITING_ROWS = 2000
MAX_WAITING_CHARS = 8_000_000
PAGE = 250
# A run that gets through a page this fast is held up by grading alone, which costs less in long batches.
FAST_PAGE_S = 1.0
MORE_IF_FAST = 128


class _Paused(Exception):
    """The run was told to pause while this query waited for its first turn."""


class Runner:
    def __init__(
        self,
        *,
        claim: ClaimedRun,
        examiner: Examiner,
        should_pause: Callable[[], bool],
        on_progress: Callable[[int], None],
    ) -> None:
        self._claim = claim
        self._examiner = examiner
        self._should_pause = should_pause
        self._on_progress = on_progress
        self._writer = ResultWriter(claim)
        self._paused = False
        # The revisions that the first pass leaves to the closing one.
        self._left: list[int] = []
        self._turns = asyncio.Semaphore(examiner.assistant.concurrency)

    async def ask_all(self) -> bool:
        """True once every query has its outcome saved; False if told to pause before that."""
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._writer.keep_saving())
                await self._both_passes()
                self._writer.stop()
        except asyncio.CancelledError:
            await self._writer.save()
            raise
        return not self._paused

    async def _both_passes(self) -> None:
        run, rules = self._claim.run, self._claim.rules
        await self._for_each(run.revision_ids, partial(self._first_pass, comparer_for(run, rules)), is_first_pass=True)
        await self._writer.save()
        if self._left and not self._paused:
            comparer = comparer_for(run, rules, await in_database(fitted_miss_rates, run))
            self._examiner.assistant.give_another_chance()
            await self._for_each(sorted(self._left), partial(self._closing_pass, comparer), is_first_pass=False)
            await self._writer.save()

    async def _first_pass(self, comparer: Comparer, query: RunQuery) -> None:
        saved = len(query.log)
        if (earlier := self._claim.request.regrade_of) and not saved:
            stored = await in_database(stored_log, earlier, query.query_id)
            query.log = await self._examiner.grade_again(query, stored)
        elif (answers := self._claim.request.answers) and not saved:
            log = await self._examiner.grade_again(query, answers.log_of(query.query_id))
            query.log = answers.as_result(log)
        expectation = await expectation_of(query, self._examiner)

        def must_wait() -> bool:
            return query.is_golden and needs_neighbours(query.log, expectation, locking=comparer.locking)

        def should_stop() -> bool:
            # With no entry to go by, a query's first few answers are all that the namespace can be judged by.
            has_few = not expectation.entry_id and len(query.log) < comparer.rules.min_attempts
            return bool(query.log) and (query.log[-1].passed is None or (not has_few and must_wait()))

        compared, is_enough = await self._ask(query, expectation, comparer, should_stop)
        if is_enough and not must_wait():
            await self._settle(query, expectation, compared)
            return
        self._left.append(query.revision_id)
        # Saving counts as progress, so a resumed run that saved the same again would never be given up.
        if len(query.log) > saved:
            await self._writer.add(query, expectation, compared)

    async def _closing_pass(self, comparer: Comparer, query: RunQuery) -> None:
        expectation, log = await expectation_of(query, self._examiner), query.log
        compared, _ = await self._ask(
            query, expectation, comparer, lambda: log[-1].passed is None and not outcomes.may_try_again(log)
        )
        await self._settle(query, expectation, compared)

    async def _ask(
        self, query: RunQuery, expectation: Expectation, comparer: Comparer, should_stop: Callable[[], bool]
    ) -> tuple[QueryComparison | None, bool]:
        """Ask until the answers are enough (True), or until `should_stop`. Only a golden query is compared."""
        log, unsaved = query.log, False
        if not self._claim.run.asks_target:
            return for_stored(comparer, log).of(log, expectation) if query.is_golden else None, True
        while True:
            compared = comparer.of(log, expectation) if query.is_golden and log else None
            is_enough = not compared.wants_answer if compared else bool(outcomes.graded(log))
            if is_enough or should_stop():
                return compared, is_enough
            if unsaved:
                await self._writer.add(query, expectation, compared)
            async with self._turns:
                if not log and self._is_paused():
                    raise _Paused
                reply = await self._examiner.ask(query.spec)
            log.append(reviewed(await self._examiner.grade(query.spec, reply, log), query.verdicts))
            unsaved = True

    async def _settle(self, query: RunQuery, expectation: Expectation, compared: QueryComparison | None) -> None:
        outcome: Outcome = compared.outcome if compared else outcomes.outcome_of(query.log)
        await self._writer.add(query, expectation, compared, outcome)
        self._on_progress(1)

    def _is_paused(self) -> bool:
        self._paused = self._paused or self._should_pause()
        return self._paused

    async def _for_each(
        self, revision_ids: Sequence[int], work: Callable[[RunQuery], Awaitable[None]], *, is_first_pass: bool
    ) -> None:
        """Work through the queries a page at a time, so that memory doesn't grow with the run."""
        queries: asyncio.Queue[RunQuery | None] = asyncio.Queue(PAGE)
        # Twice as many as may ask at once, so that the target is asked while its last answers are graded.
        consumers = min(2 * self._examiner.assistant.concurrency, len(revision_ids))
        is_fresh = is_first_pass and not (self._claim.resumed or self._claim.request.retry_of)

        async def consume() -> None:
            while query := await queries.get():
                if not self._is_paused():
                    with suppress(_Paused):
                        await work(query)
                # A target that is down answers without waiting, and would keep the loop from every other run.
                await asyncio.sleep(0)

        async with asyncio.TaskGroup() as tasks:
            for _ in range(consumers):
                tasks.create_task(consume())
            queued, is_fast = 0, False
            for start in range(0, len(revision_ids), PAGE):
                if self._paused:
                    break
                page, began = revision_ids[start : start + PAGE], time.monotonic()
                loaded = await in_database(load_run_queries, self._claim.run, page, is_fresh=is_fresh)
                self._on_progress(len(page) - len(loaded) if is_first_pass else 0)
                for query in loaded:
                    await queries.put(query)
                # Until the queue and the consumers are full, a page goes in at once, whatever the pace.
                shows_pace = len(loaded) == PAGE and queued >= PAGE + consumers
                if shows_pace and not is_fast and time.monotonic() - began < FAST_PAGE_S:
                    is_fast, consumers = True, consumers + MORE_IF_FAST
                    for _ in range(MORE_IF_FAST):
                        tasks.create_task(consume())
                queued += len(loaded)
            for _ in range(consumers):
                await queries.put(None)


@dataclass(slots=True)
class ResultRow:
    """The columns of `Result`."""

    namespace_id: int
    run_id: UUID
    query_id: UUID
    revision_id: int
    status: str
    type: str
    log: list[dict[str, Any]]
    outcome: str
    change: str
    attempts: int
    confidence: float | None
    latency_ms: int | None
    error: str
    dimensions: dict[str, bool | str | None]
    unsure_at_first: bool
    unsupported: int | None
    entry_id: int | None
    reference: str
    baseline_outcome: str
    baseline_unsupported: int | None
    unguarded: str
    rates_before: Rates | None
    rates: Rates | None
    basis: str
    rates_to_lock: Rates | None
    tested: RateChange | None


_ROWS = TypeAdapter(list[ResultRow])
_NAMES = [column.name for column in fields(ResultRow)]
# One JSON parameter is several times quicker than `bulk_create` and, unlike COPY, can replace an unfinished result.
# It renews the lease too, and writes nothing if that is lost.
_UPSERT = f"""
    WITH held AS (
        UPDATE {Run._meta.db_table} SET lease_until = statement_timestamp() + make_interval(secs => %s), deaths = 0
        WHERE id = %s AND lease = %s RETURNING id
    )
    INSERT INTO {Result._meta.db_table} ({", ".join(_NAMES)})
    SELECT {", ".join(_NAMES)} FROM jsonb_populate_recordset(NULL::{Result._meta.db_table}, %s::jsonb)
    WHERE EXISTS (SELECT FROM held)
    ON CONFLICT (run_id, query_id) DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in _NAMES)}
"""


class ResultWriter:
    """Saves results about four times a second, and renews the run's lease as it does."""

    def __init__(self, claim: ClaimedRun) -> None:
        self._claim = claim
        self._waiting: dict[UUID, ResultRow] = {}
        self._waiting_chars = 0
        self._failing = False
        self._renewed_at = time.monotonic()
        self._one_at_a_time = asyncio.Lock()
        self._done = asyncio.Event()

    async def add(
        self,
        query: RunQuery,
        expectation: Expectation,
        compared: QueryComparison | None,
        outcome: Outcome | None = None,
    ) -> None:
        """Queue a query's attempts so far for saving. With an outcome, the query is settled."""
        self._waiting[query.query_id] = self._row(query, expectation, compared, outcome)
        for attempt in query.log:
            self._waiting_chars += len(attempt.reply.answer) + sum(len(s.text) for s in attempt.reply.sources)
            self._waiting_chars += sum(len(message.content) for message in attempt.reply.earlier)
            for turn in attempt.reply.turns:
                self._waiting_chars += len(turn.answer)
        if self._failing or len(self._waiting) >= MAX_WAITING_ROWS or self._waiting_chars >= MAX_WAITING_CHARS:
            await self.save()

    async def keep_saving(self) -> None:
        while not self._done.is_set():
            with suppress(TimeoutError):
                async with asyncio.timeout(SAVE_EVERY_S):
                    await self._done.wait()
            await self.save()

    def stop(self) -> None:
        self._done.set()

    async def save(self) -> None:
        async with self._one_at_a_time:
            if self._waiting or time.monotonic() - self._renewed_at >= RENEW_EVERY_S:
                rows, self._waiting, self._waiting_chars = list(self._waiting.values()), {}, 0
                await in_database(self._try_to_write, rows)
                self._failing, self._renewed_at = False, time.monotonic()

    def _try_to_write(self, rows: list[ResultRow]) -> None:
        try:
            self._write(rows)
        except UNREACHABLE:
            # Asking waits too: if the run is lost meanwhile, whatever wasn't saved is asked again.
            self._failing = True
            raise

    def _write(self, rows: list[ResultRow]) -> None:
        if not rows:
            self._claim.renew()
            return
        lease, values = self._claim.lease, _ROWS.dump_json(rows, exclude_defaults=True).decode()
        with connection.cursor() as cursor:
            cursor.execute(_UPSERT, [lease.lasts.total_seconds(), self._claim.run.pk, lease.token, values])
            if not cursor.rowcount:
                raise LeaseLost

    def _row(
        self, query: RunQuery, expectation: Expectation, compared: QueryComparison | None, outcome: Outcome | None
    ) -> ResultRow:
        first, reference, locked = first_answer(query.log), expectation.reference, expectation.locked
        return ResultRow(
            namespace_id=self._claim.run.namespace_id,
            run_id=self._claim.run.pk,
            query_id=query.query_id,
            revision_id=query.revision_id,
            status=str(query.spec.status),
            type=query.spec.type,
            log=dump_attempts(query.log),
            outcome=outcome or "",
            change=compared.change if outcome and compared else "",
            attempts=len(graded(query.log)),
            confidence=first.reply.confidence,
            latency_ms=None if first.reply.error else first.reply.latency_ms,
            error=error_of(query.log, outcome),
            dimensions=dimensions_of(first),
            unsure_at_first=first.is_unsure,
            unsupported=unsupported_in(first),
            entry_id=expectation.entry_id,
            reference=reference.outcome if reference else "",
            baseline_outcome=locked.outcome if locked else "",
            baseline_unsupported=locked.unsupported if locked else None,
            unguarded=expectation.unguarded or "",
            rates_before=expectation.rates if compared else None,
            rates=compared.rates if compared else None,
            basis=expectation.basis,
            rates_to_lock=compared.to_lock if compared and compared.to_lock != compared.rates else None,
            tested=compared.finding if compared else None,
        )
