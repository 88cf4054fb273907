"""What a run depends on, as it stands at the moment when the run starts."""

from dataclasses import dataclass
from typing import Any

from django.db.models import F

from evals.grading.checks import SIGNATURE
from evals.models import Baseline, Revision, Run, RunRules
from evals.queries.spec import RUNS_NIGHTLY, digest
from evals.rules.terms import Rules
from evals.runs.requests import RunRequest
from evals.targets.store import ResolvedTarget, resolve_target
from tenants.errors import Refused


@dataclass(frozen=True)
class Snapshot:
    revision_ids: list[int]
    # A target that can't be used still gets its run, so that the trouble is alerted like any other.
    target: ResolvedTarget | Refused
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
    target: ResolvedTarget | Refused
    try:
        target = resolve_target(name=request.target, url=request.url, send_headers=request.send_headers)
    except Refused as refusal:
        target = refusal
    current = Revision.objects.filter(query__status__in=RUNS_NIGHTLY, version=F("query__version"))
    return Snapshot(
        revision_ids=list(current.order_by("id").values_list("id", flat=True)),
        target=target,
        rules=RunRules.current(),
        grader=SIGNATURE,
        baseline=Baseline.current(),
    )
