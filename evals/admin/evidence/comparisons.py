"""Evidence comparisons: their list, reading one case by case, trying again and exporting."""

import io
import json
import zipfile
from typing import Any

from django.contrib import admin, messages
from django.db.models import Count, Q, QuerySet
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.html import format_html

from evals.admin.evidence.starting import StartingPages
from evals.admin.records import paged
from evals.evidence import comparisons, grid, recordings
from evals.evidence.drafts import findings_of
from evals.evidence.efficiency import efficiency_of
from evals.evidence.gate.report import Gate
from evals.evidence.held_out import log_use
from evals.evidence.plans import Plan
from evals.evidence.reviews import queue
from evals.evidence.standing import standing_of
from evals.models.evidence import Comparison, Side
from tenants.admin.base import Request, actor_of
from tenants.roles import Role
from tenants.text import storable

TONES = {Gate.FAIL: "bad", Gate.PENDING: "warn", Gate.PASS: "good"}


@admin.register(Comparison)
class ComparisonAdmin(StartingPages):
    list_display = ["name", "quality_gate", "cases", "baseline", "candidate", "created_at"]
    list_filter = ["suite"]
    list_before_template = "evals/evidence/comparison_tools.html"

    def get_urls(self) -> list[Any]:
        return [
            self.route("start/", self.start, role=Role.REVIEWER),
            self.route("upload/", self.upload, role=Role.REVIEWER),
            self.route("<int:object_id>/retry/", self.retry, methods=["POST"]),
            # The files tell each draft's side, which reviewers are not to know.
            self.route("<int:object_id>/export/", self.export, role=Role.ADMIN, methods=["POST"]),
            self.route("<int:object_id>/trial/", self.trial, role=Role.REVIEWER, methods=["GET"]),
            *super().get_urls(),
        ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Comparison]:
        return Comparison.objects.select_related("suite").defer("inputs")

    @admin.display(description="Comparison")
    def name(self, comparison: Comparison) -> str:
        return str(comparison)

    def quality_gate(self, comparison: Any) -> str:
        words = comparison.gate or ("under way" if comparison.state == Comparison.State.WAITING else "stopped")
        return format_html('<span class="pl-badge {}">{}</span>', TONES.get(comparison.gate, ""), words)

    def cases(self, comparison: Comparison) -> str:
        return f"{comparison.suite}, {'held out' if comparison.held_out else 'development'}"

    def baseline(self, comparison: Comparison) -> str:
        return str(Plan(**comparison.plan).baseline)

    def candidate(self, comparison: Comparison) -> str:
        return str(Plan(**comparison.plan).candidate)

    def detail(self, request: Request, comparison: Comparison) -> HttpResponse:
        plan = Plan(**comparison.plan)
        context: dict[str, Any] = {"comparison": comparison, "plan": plan}
        context["setups"] = {side: plan.setup(side) for side in Side.values}
        if comparison.state == Comparison.State.WAITING:
            context["progress"] = comparison.trials.aggregate(total=Count("*"), done=Count("pk", Q(is_done=True)))
        else:
            standing = standing_of(comparison)
            lines = grid.lines_of(comparison, standing)
            unanswered = comparison.trials.filter(was_retried=False).exclude(is_done=True, error="")
            context |= {
                "gate": standing.gate,
                "tone": TONES[standing.gate],
                "repeats": [(report.gate, TONES[report.gate]) for report in standing.reports],
                "sample": grid.sample_of(standing),
                "faults": grid.coverage_faults(standing),
                "page": paged(request, lines),
                "failed": sum(line.gate is Gate.FAIL for line in lines),
                "open": sum(line.is_open for line in lines),
                "to_review": queue().filter(pk__in=comparison.trials.values("draft")).first(),
                "unanswered": 0 if comparison.uploaded else unanswered.count(),
                "models": sorted({(trial.side, trial.model) for trial in standing.trials if trial.model}),
                "efficiency": (sides := efficiency_of(standing, plan)),
                "slowest": max(one.latency_ms.get("slowest", 0) for one in sides) if sides else 0,
            }
        return self.render(
            request, "evals/evidence/comparison.html", title=str(comparison), original=comparison, **context
        )

    def trial(self, request: Request, object_id: int) -> HttpResponse:
        comparison = self.row(request, object_id)
        number = request.GET.get("id", "")
        ended = comparison.trials.filter(is_done=True).exclude(comparison__state=Comparison.State.WAITING)
        trial = get_object_or_404(ended, pk=number if number.isdecimal() and len(number) < 19 else 0)
        log_use(
            comparison.cases().filter(key=trial.key),
            actor=actor_of(request),
            purpose=f"Trial of {str(comparison).lower()} opened",
        )
        return self.render(
            request,
            "evals/evidence/trial.html",
            title=str(trial),
            original=comparison,
            comparison=comparison,
            trial=trial,
            setup=Plan(**comparison.plan).setup(trial.side),
            message=comparison.inputs.get(trial.key),
            earlier=ended.filter(
                side=trial.side, key=trial.key, repeat=trial.repeat, was_retried=True, pk__lt=trial.pk
            ),
            cell=grid.cell_of(comparison, trial),
            is_withheld=queue().filter(pk=trial.draft_id).exists(),
            findings=trial.draft and findings_of(trial.draft),
            choices=_choices_in(json.loads(trial.response)),
        )

    def retry(self, request: Request, object_id: int) -> HttpResponse:
        messages.success(request, comparisons.retry(comparison=self.row(request, object_id), actor=actor_of(request)))
        return redirect(self.url("change", object_id))

    def export(self, request: Request, object_id: int) -> FileResponse:
        files = recordings.export(comparison=self.row(request, object_id), actor=actor_of(request))
        with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in files.items():
                archive.writestr(name, data)
        packed.seek(0)
        return FileResponse(packed, as_attachment=True, filename=f"{request.namespace.slug}-comparison-{object_id}.zip")


def _choices_in(response: Any) -> str:
    """Without the envelope's usage and timings, which wait for the gate."""
    shown = response.get("choices", response) if isinstance(response, dict) else response
    return "" if shown is None else storable(json.dumps(shown, indent=2, ensure_ascii=False))
