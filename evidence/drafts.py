"""Stores each distinct draft once, with the digests that a verdict must match, and computes a comparison's gate."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from django.db.models import Func, OuterRef, QuerySet, Subquery, TextField

from core.database import among
from evidence.cases import (
    Case,
    DraftFindings,
    FlawedDraft,
    check_references,
    criteria_digest,
    read_draft,
    review_digest,
    sha256_of,
)
from evidence.gate import CaseStatus, Gate, GateReport, compare_runs
from evidence.models import Comparison, Draft, DraftReview, EvidenceCase, Side, Trial


@dataclass(frozen=True)
class GateState:
    """The offline gate, applied to the same rows that an export of the comparison would hold."""

    cases: dict[str, Case]
    # Every trial that has ended, retried ones too.
    trials: list[Trial]
    # The rows of each run, by repeat and then side.
    runs: list[dict[str, list[dict[str, Any]]]]
    reports: list[GateReport]
    is_cancelled: bool

    @property
    def gate(self) -> Gate:
        return Gate.CANCELLED if self.is_cancelled else Gate.worst(report.gate for report in self.reports)


def gate_state_of(comparison: Comparison, **only: str) -> GateState:
    """With `key`, of that case alone."""
    cases = {case.key: case.spec for case in comparison.cases().filter(**only)}
    trials = list(comparison.trials.filter(is_done=True, **only))
    drafts = Draft.objects.filter(pk__in=comparison.trials.filter(**only).values("draft"))
    latest = dict(drafts.values_list("pk", Subquery(current_reviews().values("pk")[:1])))
    reviews = DraftReview.objects.in_bulk(set(latest.values()) - {None})
    runs: list[dict[str, list[Any]]] = [{side: [] for side in Side.values} for _ in range(comparison.plan["repeats"])]
    for trial in trials:
        if not trial.was_retried:
            runs[trial.repeat - 1][trial.side].append(_row(trial, reviews.get(latest.get(trial.draft_id))))
    reports = [compare_runs(cases, pair[Side.BASELINE], pair[Side.CANDIDATE], Side.values) for pair in runs]
    return GateState(cases, trials, runs, reports, comparison.gate == Gate.CANCELLED)


def collect(comparison: Comparison) -> None:
    """Links each trial that gave a draft to that draft's row. Call it with the namespace locked."""
    cases = {case.key: (case, case.spec) for case in comparison.cases()}
    stored = Draft.objects.filter(case__in=comparison.cases()).values_list("case", "content_sha256", "pk")
    known = {(case_id, digest): pk for case_id, digest, pk in stored}
    trials = list(comparison.trials.filter(draft=None, is_done=True, key__in=list(cases)))
    new = []
    for trial in trials:
        with suppress(FlawedDraft):
            findings, (case, spec) = read_draft(json.loads(trial.response)), cases[trial.key]
            if (case.pk, digest := sha256_of(findings.model_dump())) not in known:
                content = findings.model_dump_json()
                draft = Draft(namespace_id=case.namespace_id, case=case, content=content, content_sha256=digest)
                new.append(_with_digests(draft, spec))
                known[case.pk, digest] = draft.pk
            trial.draft_id = known[case.pk, digest]
    Draft.objects.bulk_create(new, batch_size=500)
    Trial.objects.bulk_update(trials, ["draft"], batch_size=500)


def update_digests(cases: Sequence[EvidenceCase]) -> None:
    """Checks the drafts of these cases again, after the cases were edited."""
    specs = {case.pk: case.spec for case in cases}
    drafts = [_with_digests(draft, specs[draft.case_id]) for draft in Draft.objects.filter(case__in=cases)]
    Draft.objects.bulk_update(drafts, ["is_sound", "sha256", "criteria_sha256"], batch_size=500)


def refresh_gates(comparisons: QuerySet[Comparison]) -> None:
    """Call it after any change that could affect these gates, with the namespace locked."""
    store_gates(comparisons.exclude(gate__in=["", Gate.CANCELLED]).defer("inputs"))


def refresh_gates_with(digests: Iterable[str]) -> None:
    """Updates the gate of each comparison that has a draft with one of these review digests."""
    holders = Trial.objects.filter(draft__sha256__in=set(digests)).values("comparison")
    refresh_gates(Comparison.objects.filter(pk__in=holders))


def store_gates(comparisons: Iterable[Comparison]) -> None:
    for comparison in comparisons:
        comparison.gate = _gate_of(comparison)
        Comparison.objects.filter(pk=comparison.pk).update(gate=comparison.gate)


def findings_of(draft: Draft) -> DraftFindings:
    return DraftFindings.model_validate_json(draft.content)


def current_reviews() -> QuerySet[DraftReview]:
    """For a subquery of drafts: the reviews that aren't stale, latest first."""
    return DraftReview.objects.filter(sha256=OuterRef("sha256"), criteria_sha256=OuterRef("criteria_sha256"))


def with_verdicts(drafts: QuerySet[Draft]) -> QuerySet[Draft]:
    return drafts.annotate(verdict=Subquery(current_reviews().values("verdict")[:1]))


def _gate_of(comparison: Comparison) -> Gate:
    """What `gate_state_of` gives, from the collected drafts. Each verdict needs it, so it reads no case or reply."""
    keys = Func("inputs", function="jsonb_object_keys", output_field=TextField())
    cases = len(Comparison.objects.filter(pk=comparison.pk).values_list(keys))
    trials = comparison.trials.filter(is_done=True, was_retried=False).order_by()
    places = list(trials.values_list("key", "side", "repeat", "draft"))
    drafts = with_verdicts(Draft.objects.filter(among("pk", filter(None, (place[-1] for place in places)))))
    found = set(drafts.values_list("is_sound", "verdict").distinct())  # type: ignore[misc]
    is_covered = len(places) == len({place[:-1] for place in places}) == cases * comparison.plan["repeats"] * len(Side)
    if not (is_covered and all(place[-1] for place in places)):
        return Gate.FAIL
    if any(not is_sound or verdict == CaseStatus.FAIL for is_sound, verdict in found):
        return Gate.FAIL
    return Gate.PASS if found == {(True, CaseStatus.PASS)} else Gate.PENDING


def _with_digests(draft: Draft, case: Case) -> Draft:
    findings = findings_of(draft)
    draft.sha256, draft.criteria_sha256, draft.is_sound = review_digest(case, findings), criteria_digest(case), True
    try:
        check_references(findings, case)
    except FlawedDraft:
        draft.is_sound = False
    return draft


def _row(trial: Trial, review: DraftReview | None) -> dict[str, Any]:
    row = {"case_id": trial.key, "response": json.loads(trial.response), "latency_ms": trial.latency_ms}
    if trial.error:
        row["error"] = trial.error
    if review:
        names = ("verdict", "reason", "sha256", "criteria_sha256", "reviewer")
        row["human_review"] = {name: getattr(review, name) for name in names}
    return row
