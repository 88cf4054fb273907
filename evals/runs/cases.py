"""One query within one run: its spec, what it is compared with, and its attempts so far."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from uuid import UUID

from django.db.models import Case as SqlCase
from django.db.models import Count, F, JSONField, Q, Sum, When

from evals.grading.attempts import Attempt, load_attempts
from evals.grading.overruling import Verdicts
from evals.judge import names_judge
from evals.models import AnswerReview, Entry, Result, Revision, Run
from evals.models.lookups import among
from evals.queries.spec import QuerySpec, Status
from evals.rules.flakiness import Flakiness, Record
from evals.rules.terms import SOME_PASSED, Outcome, Rules

FLAKINESS_RUNS = 20


@dataclass(frozen=True, slots=True)
class StoredEntry:
    id: int
    outcome: Outcome
    confidence: float | None
    unsupported: int | None
    is_of_another_grader: bool
    had_judge: bool
    # Its answers, loaded only where today's grader or a reviewer may see them otherwise.
    log: list[Attempt]


@dataclass(slots=True)
class Case:
    query_id: UUID
    revision_id: int
    spec: QuerySpec
    locked: StoredEntry | None = None
    earned: StoredEntry | None = None
    log: list[Attempt] = field(default_factory=list)
    verdicts: Verdicts = field(default_factory=dict)

    @property
    def is_golden(self) -> bool:
        return self.spec.status == Status.GOLDEN


def load_cases(run: Run, revision_ids: Sequence[int]) -> list[Case]:
    """Those of the given queries that have no outcome in this run yet."""
    rows = list(
        Revision.objects.filter(among("pk", revision_ids))
        .order_by("id")
        .values_list("query_id", "id", "content", "fingerprint", "query__earned")
    )
    query_ids = [row[0] for row in rows]
    on_page = among("query", query_ids)
    saved = {
        query_id: (outcome, log)
        for query_id, outcome, log in Result.objects.filter(on_page, run=run)
        .order_by()
        .values_list("query_id", "outcome", "log")
    }
    if run.baseline_file_id:
        locked, earned = _entries(run, Q(on_page, file=run.baseline_file_id)), {}
    else:
        locked = _entries(run, Q(on_page, baseline=run.baseline_id)) if run.baseline_id else {}
        earned = _entries(run, Q(pk__in=[row[4] for row in rows if row[4]]))
    verdicts, cases = AnswerReview.verdicts(query_ids), []
    for query_id, revision_id, content, fingerprint, _ in rows:
        outcome, log = saved.get(query_id, ("", []))
        if outcome:
            continue
        case = Case(query_id, revision_id, QuerySpec.model_validate(content), log=load_attempts(log))
        case.verdicts = verdicts.get((query_id, fingerprint), {})
        if case.is_golden:
            case.locked, case.earned = locked.get((query_id, fingerprint)), earned.get((query_id, fingerprint))
        cases.append(case)
    return cases


def stored_log(run_id: UUID, query_id: UUID) -> list[Attempt]:
    return load_attempts(Result.objects.values_list("log", flat=True).get(run=run_id, query=query_id))


def unsettled(run: Run) -> list[int]:
    return list(Result.objects.filter(run=run, outcome="").values_list("revision_id", flat=True))


def _entries(run: Run, which: Q) -> dict[tuple[UUID, str], StoredEntry]:
    """By query and fingerprint, so that an entry from before an edit is never found."""
    in_doubt = ~Q(grader=run.grader) | Q(query__in=AnswerReview.objects.values("query"))
    rows = (
        Entry.objects.filter(which)
        .annotate(needed=SqlCase(When(in_doubt, then="log"), output_field=JSONField()))
        .order_by()
        .values_list(
            "query_id", "revision__fingerprint", "id", "outcome", "confidence", "unsupported", "grader", "needed"
        )
    )
    return {
        (query_id, fingerprint): StoredEntry(
            pk,
            Outcome(outcome),
            confidence,
            unsupported,
            grader != run.grader,
            names_judge(grader),
            load_attempts(log or []),
        )
        for query_id, fingerprint, pk, outcome, confidence, unsupported, grader, log in rows
    }


class Patience:
    """How many failures in a row each query needs, given this run's answers and those of recent runs."""

    def __init__(self, run: Run, rules: Rules) -> None:
        recent = Run.objects.filter(state=Run.State.COMPLETE, staging=False).values_list("pk", flat=True)
        rows = (
            Result.objects.filter(
                run__in=[run.pk, *recent[:FLAKINESS_RUNS]],
                status=Status.GOLDEN,
                carried=False,
                outcome__in=SOME_PASSED,
                revision__fingerprint=F("query__fingerprint"),
            )
            .order_by()
            .values_list("query_id")
            .annotate(wrong=Sum(F("attempts") - 1, filter=Q(outcome=Outcome.FLAKY), default=0), right=Count("*"))
        )
        self._records = {query_id: Record(wrong, right) for query_id, wrong, right in rows}
        self._flakiness = Flakiness(Counter(self._records.values()))
        self._queries, self._rules = run.total, rules

    def failures_needed(self, case: Case) -> int:
        record = self._records.get(case.query_id, Record())
        return self._flakiness.failures_needed(record, queries=self._queries, rules=self._rules)
