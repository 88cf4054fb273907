"""What a golden query is compared with: its stored answers, as today's grader, checks and reviewers see them.

Also sets up a run's test of pass rates.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from django.db.models import Case, Count, F, JSONField, When

from evals.domain.attempts import Attempt
from evals.domain.outcomes import (
    NONE_PASSED,
    SOME_PASSED,
    STAGING_NIGHTS,
    Outcome,
    Reference,
    Rules,
    Unguarded,
    best_answer,
    first_answer,
    graded,
    outcome_of,
    outcome_of_entry,
    unsupported_in,
    was_cut_short,
)
from evals.domain.rates import PassRecord, Rate, Rates, RateState, parse_rates
from evals.domain.replies import Source
from evals.domain.spec import digest
from evals.grading.reviews import is_reviewed, reviewed
from evals.models import Result, Run
from evals.runs.answers import Examiner
from evals.runs.run_queries import RunQuery, StoredEntry
from evals.scoring.comparison import Comparer, Expectation, rates_of_entry, why_unguarded
from evals.scoring.miss_rates import MissRates
from evals.scoring.pass_rates import SequentialTest, still_fallen


@dataclass(frozen=True, slots=True)
class GradedReference:
    entry: StoredEntry
    reference: Reference | None
    # Its answers with today's verdicts. None where the stored verdicts hold.
    log: list[Attempt] | None = None
    # Identifies what else decided those verdicts, such as reviews. Rates are counted anew when it changes.
    mark: str = ""

    @property
    def rates(self) -> Rates:
        if self.log is None and self.entry.rates is not None:
            return parse_rates(self.entry.rates)
        return rates_of_entry(self.entry.outcome, self.log or self.entry.log)


async def expectation_of(query: RunQuery, examiner: Examiner) -> Expectation:
    if not query.is_golden:
        return Expectation()
    graded_now = await _graded_reference(query, query.locked, examiner)
    locked = graded_now.reference if graded_now else None
    if not locked or locked.outcome in NONE_PASSED:
        graded_now = await _graded_reference(query, query.earned, examiner) or graded_now
    basis = f"{query.basis} {graded_now.mark if graded_now else 'new'}".strip()
    rates = query.rates if query.rates_basis == basis else None
    if not graded_now:
        why = Unguarded.QUESTION_EDITED if query.was_reworded else Unguarded.NEW
        return Expectation(rates=rates or Rates(), basis=basis, unguarded=why)
    # What nights counted under another grader or other checks can't be graded again, so the record starts over.
    rates = rates or still_fallen(graded_now.rates, query.rates or Rates())
    # A lock or an upgrade may have cleared the rates while the regression alert is still open.
    if query.is_in_alert and not rates.state.has_fallen and rates.whole.record.passed:
        rates = replace(rates, whole=Rate(rates.whole.record, RateState.FELL))
    why_not = why_unguarded(rates.whole.record, fails_edited_checks=graded_now.reference is None)
    return Expectation(graded_now.reference, graded_now.entry.id, locked, rates, basis, why_not)


def comparer_for(run: Run, rules: Rules, miss_rates: MissRates | None = None) -> Comparer:
    budget = rules.max_attempts * (STAGING_NIGHTS if run.staging else 1)
    test = SequentialTest(miss_rates or MissRates(), run.total, rules.min_attempts, budget, is_recorded=run.is_recorded)
    return Comparer(rules, test, locking=run.locking, staging=run.staging)


def for_stored(comparer: Comparer, log: Sequence[Attempt]) -> Comparer:
    """For answers that can't be added to."""
    return replace(comparer, test=replace(comparer.test, is_final=not was_cut_short(log)))


def fitted_miss_rates(run: Run) -> MissRates:
    """From the records before tonight, so that a fall can't excuse itself. A new query has only tonight's."""
    record = Case(
        When(entry=None, then=F("rates__whole__record")),
        default=F("rates_before__whole__record"),
        output_field=JSONField(),
    )
    records = Counter[PassRecord]()
    rows = Result.objects.filter(run=run).annotate(record=record).order_by().values_list("record")
    for stored, count in rows.annotate(count=Count("*")):
        if stored:
            records[PassRecord(stored.get("passed", 0), stored.get("missed", 0))] += count
    return MissRates.fitted(records)


async def _graded_reference(query: RunQuery, entry: StoredEntry | None, examiner: Examiner) -> GradedReference | None:
    """Grades the entry again where needed, so that a change in our grader never looks like a regression."""
    if entry is None:
        return None
    stored = Reference(entry.outcome, entry.confidence, entry.unsupported)
    if not (entry.is_of_another_grader or entry.is_of_other_checks):
        if not is_reviewed(entry.log, query.verdicts):
            return GradedReference(entry, stored)
        # A file's entry comes without its checks, and they are part of what a verdict is for.
        log = entry.log if any(one.checks for one in entry.log) else await examiner.grade_again(query, entry.log)
        log = [reviewed(attempt, query.verdicts) for attempt in log]
        if log == entry.log:
            return GradedReference(entry, stored)
        return GradedReference(entry, replace(stored, outcome=outcome_of_entry(entry.outcome, log)), log, _reviews(log))

    # Once the rates have been counted anew, only the outcome is needed, and the first pass settles that.
    is_counted = query.rates_basis == query.basis and not query.verdicts
    log = await examiner.grade_again(query, entry.log, until_passed=is_counted)
    stored = replace(stored, unsupported=unsupported_in(first_answer(log)))
    if not graded(log):
        return None if entry.is_of_other_checks else GradedReference(entry, stored, mark="ungraded")
    log = [await _with_source_texts(query, attempt, examiner) for attempt in log]
    outcome = outcome_of_entry(entry.outcome, log) if len(log) == len(entry.log) else outcome_of(log)
    if outcome in NONE_PASSED and entry.is_of_other_checks and not _were_accepted(entry, log):
        return GradedReference(entry, None, log, _reviews(log))
    # The reference stays passed. Otherwise removing the chat model would unguard the query, and the run would be green.
    if outcome in NONE_PASSED and not examiner.has_judge and _judge_passed(entry) and not _reviews(log):
        return GradedReference(entry, replace(stored, needs_judge=outcome == Outcome.FAILED), mark="unjudged")
    return GradedReference(entry, replace(stored, outcome=outcome), log, _reviews(log))


def _reviews(log: Sequence[Attempt]) -> str:
    verdicts = [attempt.review and attempt.review.passed for attempt in log]
    return digest(verdicts)[:16] if any(attempt.review for attempt in log) else ""


def _were_accepted(entry: StoredEntry, log: Sequence[Attempt]) -> bool:
    """Whether these misses are only those that the entry had when it was locked."""
    then, now = ({check.name for attempt in one for check in attempt.misses} for one in (entry.log, log))
    return entry.outcome in NONE_PASSED and now <= then


async def _with_source_texts(query: RunQuery, stored: Attempt, examiner: Examiner) -> Attempt:
    """A baseline file has no source texts, so its answer passes a grounding check unread.

    Where this run's answer misses that check with much the same sources, the stored one is read against them too.
    """
    then = stored.reply.sources
    if not stored.passed or not then or any(source.text for source in then):
        return stored
    missed = (one.reply for one in query.log if any(check.kind == "grounding" for check in one.misses))
    if not (now := next(missed, None)) or 2 * len(_ids(then) & _ids(now.sources)) < len(_ids(then)):
        return stored
    read = await examiner.grade(query.spec, replace(stored.reply, sources=now.sources))
    # A value that the sources lack was checked at the lock, so it is they that have changed.
    misses = [check for check in read.misses if check.kind == "grounding" and not check.firm]
    return reviewed(replace(stored, checks=(*stored.checks, *misses)), query.verdicts)


def _judge_passed(entry: StoredEntry) -> bool:
    """A file's entry has no checks to tell by, so there it is enough that its grader had a judge."""
    checks = best_answer(entry.log).checks
    return entry.outcome in SOME_PASSED and (any(check.judge for check in checks) if checks else entry.had_judge)


def _ids(sources: Sequence[Source]) -> set[tuple[str, str, str]]:
    return {(source.chunk_id, source.document_id, source.title) for source in sources}
