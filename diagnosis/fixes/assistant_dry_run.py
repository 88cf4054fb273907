"""The dry run on the team's own assistant: asks it with an override, grades the answers, and saves nothing."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple
from uuid import UUID

from core.errors import Refused
from core.text import counted, one_line
from diagnosis.fixes.actions.handover import ChangeSetting
from diagnosis.models.fixes import DryRunResult
from diagnosis.probes import target_of
from evals.domain.outcomes import FALLEN, Outcome
from evals.domain.spec import QuerySpec
from evals.grading.reviews import reviewed
from evals.models import AnswerReview, Run
from evals.runs.answers import Examiner, ask_each
from evals.targets.overrides import Override
from evals.targets.store import ResolvedTarget
from jobs.leases import is_lost, stop_if_lost

# Each answer costs the team money, so at most this many failing queries are asked, and as many passing ones.
SAMPLE = 20


class _Bar(NamedTuple):
    """A query clears it by giving so many passes before so many misses."""

    passes: int
    misses: int


# One miss is forgiven, or a noisy assistant would make the smallest value that works look as if it didn't.
_WORKS = _Bar(passes=4, misses=2)
_NOT_BROKEN = _Bar(passes=1, misses=4)


class AssistantDryRun:
    def __init__(self, run: Run, specs: Mapping[UUID, QuerySpec]) -> None:
        self._run, self._specs, self._target = run, specs, target_of(run)

    @property
    def overrides(self) -> Mapping[str, Override]:
        return self._target.config.overrides or {} if isinstance(self._target, ResolvedTarget) else {}

    def current_value(self, name: str) -> object:
        """What every request sends in the override's place, if anything."""
        return (
            self.overrides[name].value_in(self._target.config.body)
            if isinstance(self._target, ResolvedTarget)
            else None
        )

    def sample(self, query_ids: Iterable[UUID]) -> list[UUID]:
        # A query's id is random, so the first by id are a fair sample.
        return sorted(query_id for query_id in query_ids if query_id in self._specs)[:SAMPLE]

    def still_failing(self, query_ids: Sequence[UUID]) -> list[UUID]:
        """Asked with no override. An override gets no credit for a query that passes without it."""
        passing = self._passing_of(None, query_ids, _WORKS)
        return [query_id for query_id in query_ids if query_id not in passing]

    def mended_by(self, action: ChangeSetting, failing: Sequence[UUID]) -> list[UUID]:
        mended = self._passing_of(action, failing, _WORKS)
        # Of many queries, one often misses the bar by chance. So where most are mended, the rest are asked once more.
        if 2 * len(mended) > len(failing):
            with suppress(Refused):
                mended += self._passing_of(action, [query_id for query_id in failing if query_id not in mended], _WORKS)
        return mended

    def measure(self, action: ChangeSetting, failing: Sequence[UUID], mended: Sequence[UUID]) -> DryRunResult:
        """Adds what the action does to queries that pass. A query is harmed only if it still passes without it."""
        intact = self._passing_of(action, self._passing, _NOT_BROKEN)
        harmed = self._passing_of(None, [query_id for query_id in self._passing if query_id not in intact], _WORKS)
        asked = counted(len(failing), "failing query", "failing queries")
        return DryRunResult(
            mends={query_id: self._specs[query_id].query for query_id in mended},
            harms={query_id: self._specs[query_id].query for query_id in harmed},
            queries=len(failing) + len(self._passing),
            measured=f"Measured on your assistant's own answers, to {asked} and {len(self._passing)} that passed.",
        )

    @cached_property
    def _passing(self) -> list[UUID]:
        passed = self._run.results.filter(outcome=Outcome.PASSED).exclude(change__in=FALLEN)
        return self.sample(passed.values_list("query_id", flat=True))

    def _passing_of(self, action: ChangeSetting | None, query_ids: Sequence[UUID], bar: _Bar) -> list[UUID]:
        """The queries that clear the bar. An error or an unsure answer is a miss."""
        if not query_ids:
            return []
        if not isinstance(self._target, ResolvedTarget) or (action and action.name not in self.overrides):
            raise Refused("The target no longer declares this override, so it can't be tried.")
        target = replace(self._target, overridden={action.name: action.value} if action else {})
        verdicts, errors = AnswerReview.verdicts(list(query_ids)), []

        async def ask(examiner: Examiner, query_id: UUID) -> bool:
            spec, passes, misses = self._specs[query_id], 0, 0
            while passes < bar.passes and misses < bar.misses and not is_lost():
                attempt = reviewed(await examiner.attempt(spec), verdicts.get((query_id, spec.fingerprint), {}))
                passes, misses = passes + bool(attempt.passed), misses + (not attempt.passed)
                errors.append(attempt.error)
            return passes == bar.passes

        cleared = ask_each(namespace=self._run.namespace, target=target, items=query_ids, ask=ask)
        stop_if_lost()
        if all(errors):
            raise Refused(f"The dry run got only errors: {one_line(errors[0], 300)}")
        return [query_id for query_id, passes in zip(query_ids, cleared, strict=True) if passes]
