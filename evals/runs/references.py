"""What a golden query is compared with: its stored answers, as today's grader, checks and reviewers see them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from evals.grading.attempts import Attempt
from evals.grading.overruling import is_reviewed, reviewed
from evals.queries.spec import digest
from evals.rules.asking import (
    Reference,
    best_answer,
    first_answer,
    graded,
    outcome_of,
    outcome_of_entry,
    unsupported_in,
)
from evals.rules.comparison import Standing, name_of, rates_of_entry, why_unguarded
from evals.rules.pass_rates import Rate, Rates, State, load_rates, still_named
from evals.rules.terms import NONE_PASSED, SOME_PASSED, Outcome, Unguarded
from evals.runs.cases import Case, StoredEntry
from evals.runs.examiner import Examiner
from evals.targets.protocol import Source


@dataclass(frozen=True, slots=True)
class View:
    entry: StoredEntry
    reference: Reference | None
    # Its answers with today's verdicts. None where the stored verdicts hold.
    log: list[Attempt] | None = None
    # Whatever besides the checks and the grader decided those verdicts.
    mark: str = ""

    @property
    def rates(self) -> Rates:
        if self.log is None and self.entry.rates is not None:
            return load_rates(self.entry.rates)
        return rates_of_entry(self.entry.outcome, self.log or self.entry.log)


async def standing_of(case: Case, examiner: Examiner) -> Standing:
    if not case.is_golden:
        return Standing()
    view = await _view(case, case.locked, examiner)
    locked = view.reference if view else None
    if not locked or locked.outcome in NONE_PASSED:
        view = await _view(case, case.earned, examiner) or view
    basis = f"{case.basis} {view.mark if view else 'new'}".strip()
    rates = case.rates if case.rates_basis == basis else None
    if not view:
        why = Unguarded.QUESTION_EDITED if case.was_reworded else Unguarded.NEW
        return Standing(rates=rates or Rates(), basis=basis, unguarded=why)
    # What nights counted under another grader or other checks can't be graded again, so the record starts over.
    rates = rates or still_named(view.rates, case.rates or Rates())
    # An open regression alert outlives the rates where a lock cleared them, and after an upgrade it is older than they.
    if case.is_in_alert and not rates.state.is_named and rates.whole.record.passed:
        rates = replace(rates, whole=Rate(rates.whole.record, State.FELL))
    why_not = why_unguarded(rates.whole.record, fails_edited_checks=view.reference is None)
    return Standing(view.reference, view.entry.id, locked, rates, basis, why_not)


async def _view(case: Case, entry: StoredEntry | None, examiner: Examiner) -> View | None:
    """A change in our grader must never show up as a change in their assistant."""
    if entry is None:
        return None
    stored = Reference(entry.outcome, entry.confidence, entry.unsupported)
    if not (entry.is_of_another_grader or entry.is_of_other_checks):
        if not is_reviewed(entry.log, case.verdicts):
            return View(entry, stored)
        # A file's entry comes without its checks, and they are part of what a verdict is for.
        log = entry.log if any(one.checks for one in entry.log) else await examiner.grade_again(case, entry.log)
        log = [reviewed(attempt, case.verdicts) for attempt in log]
        if log == entry.log:
            return View(entry, stored)
        return View(entry, replace(stored, outcome=outcome_of_entry(entry.outcome, log)), log, _reviews(log))

    # Once the rates have been counted anew, only the outcome is needed, and the first pass settles that.
    is_counted = case.rates_basis == case.basis and not case.verdicts
    log = await examiner.grade_again(case, entry.log, until_passed=is_counted)
    stored = replace(stored, unsupported=unsupported_in(first_answer(log)))
    if not graded(log):
        return None if entry.is_of_other_checks else View(entry, stored, mark="ungraded")
    log = [await _with_source_texts(case, attempt, examiner) for attempt in log]
    outcome = outcome_of_entry(entry.outcome, log) if len(log) == len(entry.log) else outcome_of(log)
    if outcome in NONE_PASSED and entry.is_of_other_checks and not _were_accepted(entry, log):
        return View(entry, None, log, _reviews(log))
    # Were it lowered, taking the chat model away would stop the guarding of this query, and the run would be green.
    if outcome in NONE_PASSED and not examiner.has_judge and _judge_passed(entry) and not _reviews(log):
        return View(entry, replace(stored, needs_judge=outcome == Outcome.FAILED), mark="unjudged")
    return View(entry, replace(stored, outcome=outcome), log, _reviews(log))


def _reviews(log: Sequence[Attempt]) -> str:
    verdicts = [attempt.review and attempt.review.passed for attempt in log]
    return digest(verdicts)[:16] if any(attempt.review for attempt in log) else ""


def _were_accepted(entry: StoredEntry, log: Sequence[Attempt]) -> bool:
    """Whether these misses are only those that the entry had when it was locked."""
    then, now = ({name_of(check) for attempt in one for check in attempt.misses} for one in (entry.log, log))
    return entry.outcome in NONE_PASSED and now <= then


async def _with_source_texts(case: Case, stored: Attempt, examiner: Examiner) -> Attempt:
    """A baseline file has no source texts, so its answer passes a grounding check unread.

    Where this run's answer misses that check with much the same sources, the stored one is read against them too.
    """
    then = stored.reply.sources
    if not stored.passed or not then or any(source.text for source in then):
        return stored
    missed = (one.reply for one in case.log if any(check.kind == "grounding" for check in one.misses))
    if not (now := next(missed, None)) or 2 * len(_ids(then) & _ids(now.sources)) < len(_ids(then)):
        return stored
    read = await examiner.grade(case.spec, replace(stored.reply, sources=now.sources))
    # A value that the sources lack was checked at the lock, so it is they that have changed.
    misses = [check for check in read.misses if check.kind == "grounding" and not check.firm]
    return reviewed(replace(stored, checks=(*stored.checks, *misses)), case.verdicts)


def _judge_passed(entry: StoredEntry) -> bool:
    """A file's entry has no checks to tell by, so there it is enough that its grader had a judge."""
    checks = best_answer(entry.log).checks
    return entry.outcome in SOME_PASSED and (any(check.judge for check in checks) if checks else entry.had_judge)


def _ids(sources: Sequence[Source]) -> set[tuple[str, str, str]]:
    return {(source.chunk_id, source.document_id, source.title) for source in sources}
