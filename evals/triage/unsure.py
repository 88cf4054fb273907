"""The answers of a run that the grader could not settle, in the order in which a person is asked about them."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.db.models import F, Q, QuerySet

from evals.grading.attempts import Attempt
from evals.grading.overruling import answer_digest, reviewed
from evals.models import AnswerReview, Result, Run
from evals.queries.spec import RUNS_NIGHTLY
from evals.rules.terms import Change, Outcome
from evals.triage import listing

# An unsure first answer lowers the score, even where a later one passed.
IN_DOUBT = Q(outcome=Outcome.UNSURE) | Q(outcome=Outcome.FLAKY, unsure_at_first=True) | Q(change=Change.NEEDS_REVIEW)


@dataclass(frozen=True)
class UnsureAnswer:
    result: Result
    attempt: Attempt

    @property
    def digest(self) -> str:
        return answer_digest(self.attempt)


def to_review(run: Run | None) -> QuerySet[Result]:
    """Worst first. A query that was edited or retired since is left out, as no later run would use the verdict."""
    if not run or run.state != Run.State.COMPLETE:
        return Result.objects.none()
    current = Q(query__status__in=RUNS_NIGHTLY, revision__fingerprint=F("query__fingerprint"))
    return listing.listed(run, listing.Filter()).filter(IN_DOUBT, current)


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
