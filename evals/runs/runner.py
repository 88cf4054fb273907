"""Asks one run's queries, in two passes.

The first asks everything, and confirms a failure as far as the least that the rules want. The closing pass gives
errors their last try, and asks on where this run and earlier ones have shown the target to be flaky.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from uuid import UUID

from evals.grading.overruling import reviewed
from evals.rules import asking
from evals.rules.terms import NONE_PASSED, Outcome
from evals.runs.cases import Case, Patience, load_cases, stored_log, unsettled
from evals.runs.examiner import Examiner, Standing
from evals.runs.leases import Claim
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
        run = self._claim.run
        earlier = self._claim.request.regrade_of
        work = partial(self._grade_again, earlier) if earlier else self._first_pass
        await self._for_each(run.revision_ids, work, count_settled=True)
        await self._saver.save()
        if not self._paused and (left := await in_database(unsettled, run)):
            patience = await in_database(Patience, run, self._claim.rules)
            self._examiner.assistant.give_another_chance()
            await self._for_each(left, lambda case: self._closing_pass(case, patience), count_settled=False)
            await self._saver.save()

    async def _first_pass(self, case: Case) -> None:
        standing = await self._examiner.standing(case)
        needed, saved = self._claim.rules.min_attempts, len(case.log)
        known = await self._ask(case, standing, needed, last_tries=False)
        confirming = self._confirming(case, standing)
        outcome = asking.outcome_of(case.log, failures_needed=needed if confirming else 1)
        if known and not (confirming and outcome in NONE_PASSED):
            await self._settle(case, standing, outcome)
        # Saving counts as progress, so a resumed run that saved the same again would never be given up.
        elif len(case.log) > saved:
            await self._saver.add(case, standing)

    async def _closing_pass(self, case: Case, patience: Patience) -> None:
        standing = await self._examiner.standing(case)
        needed = patience.failures_needed(case)
        await self._ask(case, standing, needed, last_tries=True)
        needed = needed if self._confirming(case, standing) else 1
        await self._settle(case, standing, asking.outcome_of(case.log, failures_needed=needed))

    async def _grade_again(self, run_id: UUID, case: Case) -> None:
        stored = await in_database(stored_log, run_id, case.query_id)
        case.log = await self._examiner.grade_again(case, stored)
        await self._settle(case, await self._examiner.standing(case), asking.outcome_of_stored(case.log))

    def _confirming(self, case: Case, standing: Standing) -> bool:
        return case.is_golden and asking.confirms_failures(
            case.log, standing.reference, locking=self._claim.run.locking
        )

    async def _ask(self, case: Case, standing: Standing, needed: int, *, last_tries: bool) -> bool:
        """Ask until the answers are enough (True), or an error is in the way (False). `needed` misses confirm news."""
        log, unsaved = case.log, False
        while asking.wants_another_answer(
            log,
            standing.reference,
            failures_needed=needed if self._confirming(case, standing) else 1,
            rules=self._claim.rules,
        ):
            if log and log[-1].passed is None and not (last_tries and asking.may_try_again(log)):
                return False
            if unsaved:
                await self._saver.add(case, standing)
            log.append(reviewed(await self._examiner.attempt(case.spec), case.verdicts))
            unsaved = True
        return True

    async def _settle(self, case: Case, standing: Standing, outcome: Outcome) -> None:
        await self._saver.add(case, standing, outcome)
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
