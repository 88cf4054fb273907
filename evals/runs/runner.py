"""Asks one run's queries, in two passes.

The first asks everything, and settles what needs no test. The closing pass knows how steady the namespace is: it holds
the sequential tests, and gives errors their last try.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from evals.grading.overruling import reviewed
from evals.rules import asking
from evals.rules.comparison import Compared, Comparison, Standing, needs_neighbours
from evals.rules.terms import Outcome
from evals.runs.cases import Case, load_cases, stored_log, unsettled
from evals.runs.examiner import Examiner
from evals.runs.leases import Claim
from evals.runs.rates import comparison_for, fitted_chances, for_stored
from evals.runs.references import standing_of
from evals.runs.saving import Saver
from tenants.database import in_database

PAGE = 500


class Runner:
    def __init__(
        self, *, claim: Claim, examiner: Examiner, should_pause: Callable[[], bool], on_progress: Callable[[int], None]
    ) -> None:
        self._claim = claim
        self._examiner = examiner
        self._should_pause = should_pause
        self._on_progress = on_progress
        self._saver = Saver(claim)
        self._paused = False

    async def ask_all(self) -> bool:
        """True once every query has its outcome saved; False if told to pause before that."""
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._saver.keep_saving())
                await self._both_passes()
                self._saver.stop()
        except asyncio.CancelledError:
            await self._saver.save()
            raise
        return not self._paused

    async def _both_passes(self) -> None:
        run, rules = self._claim.run, self._claim.rules
        await self._for_each(
            run.revision_ids, partial(self._first_pass, comparison_for(run, rules)), count_settled=True
        )
        await self._saver.save()
        if not self._paused and (left := await in_database(unsettled, run)):
            comparison = comparison_for(run, rules, await in_database(fitted_chances, run))
            self._examiner.assistant.give_another_chance()
            await self._for_each(left, partial(self._closing_pass, comparison), count_settled=False)
            await self._saver.save()

    async def _first_pass(self, comparison: Comparison, case: Case) -> None:
        saved = len(case.log)
        if (earlier := self._claim.request.regrade_of) and not saved:
            stored = await in_database(stored_log, earlier, case.query_id)
            case.log = await self._examiner.grade_again(case, stored)
        standing = await standing_of(case, self._examiner)

        def must_wait() -> bool:
            return case.is_golden and needs_neighbours(case.log, standing, locking=comparison.locking)

        def should_stop() -> bool:
            # With no entry to go by, a query's first few answers are all that the namespace can be judged by.
            has_few = not standing.entry_id and len(case.log) < comparison.rules.min_attempts
            return bool(case.log) and (case.log[-1].passed is None or (not has_few and must_wait()))

        compared, is_enough = await self._ask(case, standing, comparison, should_stop)
        if is_enough and not must_wait():
            await self._settle(case, standing, compared)
        # Saving counts as progress, so a resumed run that saved the same again would never be given up.
        elif len(case.log) > saved:
            await self._saver.add(case, standing, compared)

    async def _closing_pass(self, comparison: Comparison, case: Case) -> None:
        standing, log = await standing_of(case, self._examiner), case.log
        compared, _ = await self._ask(
            case, standing, comparison, lambda: log[-1].passed is None and not asking.may_try_again(log)
        )
        await self._settle(case, standing, compared)

    async def _ask(
        self, case: Case, standing: Standing, comparison: Comparison, should_stop: Callable[[], bool]
    ) -> tuple[Compared | None, bool]:
        """Ask until the answers are enough (True), or until `should_stop`. Only a golden query is compared."""
        log, unsaved = case.log, False
        if self._claim.request.regrade_of:
            return for_stored(comparison, log).of(log, standing) if case.is_golden else None, True
        while True:
            compared = comparison.of(log, standing) if case.is_golden and log else None
            is_enough = not compared.wants_answer if compared else bool(asking.graded(log))
            if is_enough or should_stop():
                return compared, is_enough
            if unsaved:
                await self._saver.add(case, standing, compared)
            log.append(reviewed(await self._examiner.attempt(case.spec, log), case.verdicts))
            unsaved = True

    async def _settle(self, case: Case, standing: Standing, compared: Compared | None) -> None:
        outcome: Outcome = compared.outcome if compared else asking.outcome_of(case.log)
        await self._saver.add(case, standing, compared, outcome)
        self._on_progress(1)

    async def _for_each(
        self, revision_ids: Sequence[int], work: Callable[[Case], Awaitable[None]], *, count_settled: bool
    ) -> None:
        """Work through the cases a page at a time, so that memory doesn't grow with the run."""
        cases: asyncio.Queue[Case | None] = asyncio.Queue(PAGE)
        hands = min(self._examiner.assistant.concurrency, len(revision_ids))

        async def hand() -> None:
            while case := await cases.get():
                self._paused = self._paused or self._should_pause()
                if not self._paused:
                    await work(case)
                # A target that is down answers without waiting, and would keep the loop from every other run.
                await asyncio.sleep(0)

        async with asyncio.TaskGroup() as tasks:
            for _ in range(hands):
                tasks.create_task(hand())
            for start in range(0, len(revision_ids), PAGE):
                if self._paused:
                    break
                page = revision_ids[start : start + PAGE]
                loaded = await in_database(load_cases, self._claim.run, page)
                self._on_progress(len(page) - len(loaded) if count_settled else 0)
                for case in loaded:
                    await cases.put(case)
            for _ in range(hands):
                await cases.put(None)
