"""Where a stored comparison stands: the offline gate, applied to the very rows that an export would hold."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet, Subquery

from evals.evidence.drafts import current_reviews
from evals.evidence.gate.cases import Case
from evals.evidence.gate.report import Gate, Report, compare_runs
from evals.models.evidence import Comparison, Draft, DraftReview, Side, Trial


@dataclass(frozen=True)
class Standing:
    cases: dict[str, Case]
    # Every trial that has ended, retried ones too.
    trials: list[Trial]
    # The rows of each run, by repeat and then side.
    runs: list[dict[str, list[dict[str, Any]]]]
    reports: list[Report]

    @property
    def gate(self) -> Gate:
        return Gate.worst(report.gate for report in self.reports)


def standing_of(comparison: Comparison) -> Standing:
    cases = {case.key: case.spec for case in comparison.cases()}
    trials = list(comparison.trials.filter(is_done=True))
    drafts = Draft.objects.filter(pk__in=comparison.trials.values("draft"))
    latest = dict(drafts.values_list("pk", Subquery(current_reviews().values("pk")[:1])))
    reviews = DraftReview.objects.in_bulk(set(latest.values()) - {None})
    runs: list[dict[str, list[Any]]] = [{side: [] for side in Side.values} for _ in range(comparison.plan["repeats"])]
    for trial in trials:
        if not trial.was_retried:
            runs[trial.repeat - 1][trial.side].append(_row(trial, reviews.get(latest.get(trial.draft_id))))
    reports = [compare_runs(cases, pair[Side.BASELINE], pair[Side.CANDIDATE], Side.values) for pair in runs]
    return Standing(cases, trials, runs, reports)


def refresh(comparisons: QuerySet[Comparison]) -> None:
    """After anything that could move their gates. Call it with the namespace locked."""
    store_gates(comparisons.exclude(gate="").iterator(chunk_size=10))


def store_gates(comparisons: Iterable[Comparison]) -> None:
    for comparison in comparisons:
        comparison.gate = standing_of(comparison).gate
        Comparison.objects.filter(pk=comparison.pk).update(gate=comparison.gate)


def _row(trial: Trial, review: DraftReview | None) -> dict[str, Any]:
    row = {"case_id": trial.key, "response": json.loads(trial.response), "latency_ms": trial.latency_ms}
    if trial.error:
        row["error"] = trial.error
    if review:
        names = ("verdict", "reason", "sha256", "criteria_sha256", "reviewer")
        row["human_review"] = {name: getattr(review, name) for name in names}
    return row
