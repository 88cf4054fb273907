"""People's reviews of answers: which need one, recording a verdict, and updating the runs and alerts it affects."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from django.db import transaction
from django.db.models import F, Q, QuerySet

from core.errors import Refused
from core.text import storable
from evals import alerts
from evals.domain import outcomes
from evals.domain.attempts import Attempt, dump_attempts
from evals.domain.outcomes import NONE_PASSED, Change, Outcome, Rules
from evals.domain.rates import dump_rate_change, dump_rates, load_rates
from evals.domain.spec import OFFICIAL, RUNS_NIGHTLY, Status
from evals.grading.reviews import Verdicts, answer_digest, is_reviewed, reviewed
from evals.models import AnswerReview, Baseline, Query, Result, Run
from evals.results import ResultSelection, listed
from evals.runs.references import comparer_for, fitted_miss_rates, for_stored
from evals.scoring.alerts import raised_by
from evals.scoring.comparison import Expectation, rates_of_entry, why_unguarded
from evals.scoring.pass_rates import still_fallen
from evals.summaries import summarise
from tenants import audit

# An unsure first answer lowers the score, even where a later one passed.
IN_DOUBT = Q(outcome=Outcome.UNSURE) | Q(outcome=Outcome.FLAKY, unsure_at_first=True) | Q(change=Change.NEEDS_REVIEW)
MAX_REASON_CHARS = 2000


@dataclass(frozen=True)
class UnsureAnswer:
    result: Result
    attempt: Attempt

    @property
    def digest(self) -> str:
        return answer_digest(self.attempt)


@dataclass(frozen=True)
class Agreement:
    agreed: int
    passed_wrongly: int
    failed_wrongly: int

    @property
    def total(self) -> int:
        return self.agreed + self.passed_wrongly + self.failed_wrongly

    @property
    def rate(self) -> float | None:
        return self.agreed / self.total if self.total else None


def to_review(run: Run | None) -> QuerySet[Result]:
    """Worst first. A query that was edited or retired since is left out, as no later run would use the verdict."""
    if not run or run.state != Run.State.COMPLETE:
        return Result.objects.none()
    current = Q(query__status__in=RUNS_NIGHTLY, revision__fingerprint=F("query__fingerprint"))
    return listed(run, ResultSelection()).filter(IN_DOUBT, current)


def latest_run() -> Run | None:
    return Run.objects.filter(state=Run.State.COMPLETE, staging=False).defer("revision_ids").first()


def unsure_answers(result_ids: list[int]) -> Iterator[UnsureAnswer]:
    """For each result in turn, its first answer in a wording that has no verdict yet, from this run or another."""
    for result_id in result_ids:
        result = Result.objects.select_related("revision", "query", "entry__baseline").get(pk=result_id)
        verdicts = AnswerReview.verdicts([result.query_id]).get((result.query_id, result.revision.fingerprint), {})
        log = (reviewed(attempt, verdicts) for attempt in result.history)
        missed = [attempt for attempt in log if attempt.passed is False and not attempt.review]
        # A failed result is here only because its reference needs a judge, and there is none.
        if attempt := next((one for one in missed if one.is_unsure or result.outcome == Outcome.FAILED), None):
            yield UnsureAnswer(result, attempt)


@transaction.atomic
def review_answer(*, result: Result, digest: str, verdict: str, reason: str, reviewer: str) -> AnswerReview:
    """`digest` is the `answer_digest` of the answer that was read. `needs_review` gives it back to the grader."""
    result.namespace.lock()
    result = Result.objects.select_related("run", "revision", "query").get(pk=result.pk)
    result.run.require_complete()
    attempt = next((one for one in result.history if not one.reply.error and answer_digest(one) == digest), None)
    if not attempt:
        raise Refused("This result holds no such answer. Open it again, then repeat your review.")
    if verdict not in AnswerReview.Verdict.values:
        raise Refused(f"A verdict is one of {', '.join(AnswerReview.Verdict.values)}.")
    if not 0 < len(reason := storable(reason).strip()) <= MAX_REASON_CHARS:
        raise Refused(f"Give a reason for your verdict, in at most {MAX_REASON_CHARS:,} characters.")
    if Run.objects.filter(state=Run.State.RUNNING, staging=False).exists():
        raise Refused("A run is going on, and would miss this verdict. Give it again when the run has ended.")
    review = AnswerReview.objects.create(
        namespace=result.namespace,
        result=result,
        query=result.query,
        fingerprint=result.revision.fingerprint,
        digest=digest,
        answer=attempt.reply.answer,
        grader_passed=None if replace(attempt, review=None).is_unsure else attempt.graded_as,
        verdict=verdict,
        reason=reason,
        reviewer=reviewer,
    )
    _follow(review, since=_asked_in(result))
    summary = f"Gave an answer to “{result.query}” the verdict {verdict}: {reason}"
    audit.record(namespace=result.namespace, actor=reviewer, action="answer_reviewed", summary=summary)
    return review


def grader_agreement() -> Agreement:
    """Over the latest verdict on each answer that both the grader and a reviewer decided."""
    answer = ("query_id", "fingerprint", "digest")
    latest = AnswerReview.objects.order_by(*answer, "-id").distinct(*answer)
    pairs = list(latest.values_list("grader_passed", "verdict"))
    return Agreement(
        agreed=pairs.count((True, "pass")) + pairs.count((False, "fail")),
        passed_wrongly=pairs.count((True, "fail")),
        failed_wrongly=pairs.count((False, "pass")),
    )


def _asked_in(result: Result) -> Run:
    """A carried result is a copy, and it is the original that counts toward the streak."""
    while result.carried and not result.run.staging:
        if not (earlier := Result.objects.filter(run=result.run.request["retry_of"], query=result.query_id).first()):
            break
        result = earlier
    return result.run


def _follow(review: AnswerReview, *, since: Run) -> None:
    query = review.query
    verdicts = AnswerReview.verdicts([query.pk])[query.pk, review.fingerprint]
    results = Result.objects.filter(query=query, revision__fingerprint=review.fingerprint)
    results = results.filter(run__state=Run.State.COMPLETE).select_related("run", "entry")
    # The reviewed run may be a staging one, made after the run that the open alerts come from.
    own_latest = Run.objects.filter(state=Run.State.COMPLETE, staging=False).values("pk")[:1]
    reached = results.filter(Q(run__created_at__gte=since.created_at) | Q(run__in=own_latest))
    changed = _replay(reached.order_by("run__finished_at"), verdicts)
    own = [result for result in changed if not result.run.staging and query.fingerprint == review.fingerprint]
    # Before the summaries, which count the candidates for promotion by their streaks.
    if own:
        Query.objects.filter(pk=query.pk).update(streak=_streak(results))
    for result in changed:
        _summarise_again(result.run)
    if not own:
        return
    latest = Run.latest()
    in_latest = next((result for result in own if result.run == latest), None)
    if in_latest and query.status in OFFICIAL:
        # After a lock, the run's comparison is with a baseline that no longer counts.
        alerts.follow_review(in_latest, may_join=latest.baseline == Baseline.current())
    elif not in_latest and query.status == Status.TRIAL:
        _summarise_again(latest)


def _streak(results: QuerySet[Result]) -> int:
    counted = results.filter(run__staging=False, carried=False).exclude(outcome=Outcome.ERROR)
    newest_first = counted.order_by("-run__finished_at").values_list("outcome", flat=True)
    return len(list(takewhile(Outcome.PASSED.__eq__, newest_first)))


def _replay(results: QuerySet[Result], verdicts: Verdicts) -> list[Result]:
    """Works out each night again, from the rates that the night before now leaves. Gives the results that changed."""
    changed: list[Result] = []
    # The rates that the stored target's last night left, as they were and as they are now.
    handed_on: tuple[Any, Any] | None = None
    last = None
    for result in results:
        before, began, left = _verdict(result), result.rates_before, result.rates
        if handed_on and result.rates_before == handed_on[0] and not result.carried:
            result.rates_before = handed_on[1]
        elif last and result.carried:
            result.rates_before = last.rates_before
        answers = [*result.history, *(result.entry.history if result.entry else ())]
        if result.rates_before != began or is_reviewed(answers, verdicts):
            _settle_again(result, verdicts)
        if before != _verdict(result):
            changed.append(result)
        if result.rates is not None and result.attempts and not result.run.staging:
            handed_on, last = (left, result.rates), result
    if handed_on and last:
        # Unless a lock has set another record since.
        Query.objects.filter(pk=last.query_id, rates=handed_on[0], basis=last.basis).update(rates=handed_on[1])
    return changed


def _verdict(result: Result) -> tuple[object, ...]:
    return result.outcome, result.change, result.reference, result.unsure_at_first, result.unguarded


def _settle_again(result: Result, verdicts: Verdicts) -> None:
    log = [reviewed(attempt, verdicts) for attempt in result.history]
    if result.status != Status.GOLDEN:
        result.outcome = outcomes.outcome_of(log)
    else:
        run, expectation = result.run, _expectation(result, verdicts)
        comparer = comparer_for(run, Rules.model_validate(run.rules), fitted_miss_rates(run))
        compared = for_stored(comparer, log).of(log, expectation)
        result.outcome, result.change = compared.outcome, compared.change
        result.rates_before, result.rates = dump_rates(expectation.rates), dump_rates(compared.rates)
        result.rates_to_lock, result.tested = dump_rates(compared.to_lock), dump_rate_change(compared.finding)
    result.log, result.attempts = dump_attempts(log), len(outcomes.graded(log))
    first = outcomes.first_answer(log)
    result.dimensions, result.unsure_at_first = outcomes.dimensions_of(first), first.is_unsure
    result.error = outcomes.error_of(log, result.outcome)
    result.save()


def _expectation(result: Result, verdicts: Verdicts) -> Expectation:
    """What the result was compared with. A verdict on one of its entry's own answers changes that too."""
    rates = load_rates(result.rates_before)
    if not (entry := result.entry):
        return Expectation(rates=rates)
    if result.rates_before is None:
        rates = rates_of_entry(Outcome(result.reference), [])
    view = [reviewed(attempt, verdicts) for attempt in entry.history]
    is_stale = entry.grader != result.run.grader or entry.revision.fingerprint != result.revision.fingerprint
    if is_stale and result.reference in ("", *NONE_PASSED):
        # The stored verdicts are by an earlier grader or earlier checks, and today's passed none of these answers.
        view = [attempt for attempt in view if attempt.review or not attempt.passed]
    if is_reviewed(entry.history, verdicts) and outcomes.graded(view):
        outcome = outcomes.outcome_of_entry(Outcome(entry.outcome), view)
        if not result.reference and outcome in NONE_PASSED:
            return Expectation(entry_id=entry.pk, rates=rates)
        if outcome != result.reference:
            rates = still_fallen(rates_of_entry(Outcome(entry.outcome), view), rates)
            result.unguarded = why_unguarded(rates.whole.record, fails_edited_checks=False) or ""
        result.reference = outcome
        if entry.file_id or (entry.baseline_id and entry.baseline_id == result.run.baseline_id):
            result.baseline_outcome = outcome
    if not result.reference:
        return Expectation(entry_id=entry.pk, rates=rates)
    # Only a reference that needs its judge makes a failed result one to review.
    needs_judge = result.outcome == Outcome.FAILED and result.change == Change.NEEDS_REVIEW
    reference = outcomes.Reference(Outcome(result.reference), entry.confidence, needs_judge=needs_judge)
    return Expectation(reference, entry.pk, rates=rates)


def _summarise_again(run: Run) -> None:
    summary = summarise(run)
    summary.stale = run.summary.stale
    # A run that locked has raised nothing, since a person accepted it whole, and tells what its lock guards.
    summary.guarded = run.summary.guarded if run.has_locked or not run.summary.guarded else summary.guarded
    run.totals = summary.model_dump(mode="json")
    if not run.has_locked:
        run.raised = [alert.model_dump(mode="json") for alert in raised_by(summary, Rules.model_validate(run.rules))]
    run.save(update_fields=["totals", "raised"])
