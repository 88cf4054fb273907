"""What a run depends on, as it stands at the moment when the run starts."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from evals.judge import grader_signature
from evals.models import Baseline, Result, Revision, Run, RunRules
from evals.queries.spec import RUNS_NIGHTLY, digest
from evals.rules.terms import Rules
from evals.runs.requests import RunRequest
from evals.targets.store import AnyTarget, resolve_target
from tenants.errors import Refused


@dataclass(frozen=True)
class Snapshot:
    revision_ids: list[int]
    # A target that can't be used still gets its run, so that the trouble is alerted like any other.
    target: AnyTarget | Refused
    rules: Rules
    grader: str
    baseline: Baseline | None

    @property
    def digest(self) -> str:
        """Of all but the queries."""
        target = "" if isinstance(self.target, Refused) else self.target.digest
        return digest([target, self.rules.model_dump(), self.grader, self.baseline and self.baseline.pk])

    @property
    def shown_target(self) -> dict[str, Any]:
        return {} if isinstance(self.target, Refused) else self.target.snapshot

    def copy_to(self, run: Run) -> None:
        run.revision_ids, run.total = self.revision_ids, len(self.revision_ids)
        run.target, run.rules, run.grader = self.shown_target, self.rules.model_dump(), self.grader
        run.baseline, run.snapshot_digest = self.baseline, self.digest


def take_snapshot(request: RunRequest) -> Snapshot:
    current = Revision.current().filter(query__status__in=RUNS_NIGHTLY).order_by("id")
    return Snapshot(
        revision_ids=_answered(current, request.regrade_of)
        if request.regrade_of
        else list(current.values_list("id", flat=True)),
        target=Refused("Stored answers are graded again, so no target is asked.")
        if request.regrade_of
        else usable_target(request),
        rules=RunRules.current(),
        grader=grader_signature(),
        baseline=None if request.baseline_file else Baseline.current(),
    )


def usable_target(request: RunRequest) -> AnyTarget | Refused:
    try:
        return resolve_target(name=request.target, url=request.url, send_headers=request.send_headers)
    except Refused as refusal:
        return refusal


def _answered(current: QuerySet[Revision], run_id: UUID) -> list[int]:
    """The queries whose stored answers still answer them: their checks may have changed, but not their question."""
    results = Result.objects.filter(run=run_id).order_by()
    rows = results.values_list("query_id", "revision__content__query", "revision__content__vars")
    asked = {query_id: question for query_id, *question in rows}
    today = current.values_list("id", "query_id", "content__query", "content__vars")
    return [revision_id for revision_id, query_id, *question in today if asked.get(query_id) == question]
