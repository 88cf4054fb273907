"""Keeps one row for each distinct draft, with the digests that a verdict on it must carry."""

import json
from collections.abc import Sequence
from contextlib import suppress

from django.db.models import OuterRef, QuerySet, Subquery

from evals.evidence.gate.cases import Case
from evals.evidence.gate.digests import criteria_digest, review_digest, sha256_of
from evals.evidence.gate.drafts import Findings, Flawed, check_references, read_draft
from evals.models.evidence import Comparison, Draft, DraftReview, EvidenceCase, Trial


def findings_of(draft: Draft) -> Findings:
    return Findings.model_validate_json(draft.content)


def current_reviews() -> QuerySet[DraftReview]:
    """For a subquery of drafts: the reviews that aren't stale, latest first."""
    return DraftReview.objects.filter(sha256=OuterRef("sha256"), criteria_sha256=OuterRef("criteria_sha256"))


def with_verdicts(drafts: QuerySet[Draft]) -> QuerySet[Draft]:
    return drafts.annotate(verdict=Subquery(current_reviews().values("verdict")[:1]))


def collect(comparison: Comparison) -> None:
    """Point each trial that gave a draft at its row. Call it with the namespace locked."""
    cases = {case.key: (case, case.spec) for case in comparison.cases()}
    stored = Draft.objects.filter(case__in=comparison.cases()).values_list("case", "content_sha256", "pk")
    known = {(case_id, digest): pk for case_id, digest, pk in stored}
    trials = list(comparison.trials.filter(draft=None, key__in=list(cases)))
    new = []
    for trial in trials:
        with suppress(Flawed):
            findings, (case, spec) = read_draft(json.loads(trial.response)), cases[trial.key]
            if (case.pk, digest := sha256_of(findings.model_dump())) not in known:
                content = findings.model_dump_json()
                draft = Draft(namespace_id=case.namespace_id, case=case, content=content, content_sha256=digest)
                new.append(_bound(draft, spec))
                known[case.pk, digest] = draft.pk
            trial.draft_id = known[case.pk, digest]
    Draft.objects.bulk_create(new, batch_size=500)
    Trial.objects.bulk_update(trials, ["draft"], batch_size=500)


def follow(cases: Sequence[EvidenceCase]) -> None:
    """After these cases have changed."""
    specs = {case.pk: case.spec for case in cases}
    drafts = [_bound(draft, specs[draft.case_id]) for draft in Draft.objects.filter(case__in=cases)]
    Draft.objects.bulk_update(drafts, ["is_sound", "sha256", "criteria_sha256"], batch_size=500)


def _bound(draft: Draft, case: Case) -> Draft:
    findings = findings_of(draft)
    draft.sha256, draft.criteria_sha256, draft.is_sound = review_digest(case, findings), criteria_digest(case), True
    try:
        check_references(findings, case)
    except Flawed:
        draft.is_sound = False
    return draft
