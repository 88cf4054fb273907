"""The pages for diagnoses, documentation gaps and calibration, and the panels on a run's and a result's page."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import Count, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.loader import render_to_string
from django.urls import path, reverse
from django.utils.http import content_disposition_header

from core.errors import Refused
from core.text import counted, one_line
from diagnosis.calibration import cancel_calibration, request_calibration
from diagnosis.diagnoses import QUICK_FAILURES, REQUEST_ALL, failures, request_diagnoses
from diagnosis.gaps import as_csv, gaps
from diagnosis.models import Calibration, Diagnosis
from evals import results
from evals.models import Result, Run
from evals.templatetags.verdicts import badge
from jobs.admin import to_task
from jobs.tasks import request_task
from knowledge.search.index import current_questions
from knowledge.tuning.versions import current_tuning
from tenants.admin.base import OwnedAdmin, actor_of
from tenants.admin.read_only import ReadOnlyAdmin, paged, powers
from tenants.middleware import Request


class DiagnoseForm(forms.Form):
    run = forms.UUIDField(required=False)
    result = forms.IntegerField(required=False)


@admin.register(Diagnosis)
class DiagnosisAdmin(ReadOnlyAdmin):
    list_display = ["question", "cause", "finding", "change", "run"]
    list_filter = ["root_cause", "state"]
    list_before_template = "diagnosis/causes/list_tools.html"
    search_fields = ["query__text", "=query__id", "query__key", "evidence"]
    ordering = ["-result_id"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Diagnosis]:
        rows = super().get_queryset(request).select_related("query", "result__run")
        return rows.defer("probed", "trace", "result__log", "result__run__revision_ids")

    def get_urls(self) -> list[Any]:
        return [
            self.route("start/", self.start, methods=["POST"]),
            self.route("gaps/", self.gaps, methods=["GET"]),
            self.route("gaps/download/", self.download, methods=["GET"]),
            *super().get_urls(),
        ]

    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        return lookup == "result__run" or super().lookup_allowed(lookup, value, request)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return super().changelist_view(request, {"title": "Diagnoses", **_progress(_latest_run()), **powers(request)})

    @admin.display(description="Query")
    def question(self, diagnosis: Diagnosis) -> str:
        return str(diagnosis.query)

    def cause(self, diagnosis: Diagnosis) -> str:
        is_done = diagnosis.state == Diagnosis.State.DONE
        return badge(diagnosis.root_cause, "info") if is_done else badge(diagnosis.state)

    def finding(self, diagnosis: Diagnosis) -> str:
        # The first line only names the check, where there is one.
        lines = diagnosis.evidence.splitlines()
        telling = lines[1:] if diagnosis.result.outcome == "failed" else lines
        return one_line(diagnosis.error or " ".join(telling[:1]), 140)

    def change(self, diagnosis: Diagnosis) -> str:
        return badge(diagnosis.result.change)

    def run(self, diagnosis: Diagnosis) -> Any:
        return diagnosis.result.run.created_at

    def detail(self, request: Request, diagnosis: Diagnosis) -> HttpResponse:
        return redirect(f"{reverse('admin:evals_result_change', args=[diagnosis.result_id])}#diagnosis")

    def start(self, request: Request) -> HttpResponse:
        if not (form := DiagnoseForm(request.POST)).is_valid() or not any(form.cleaned_data.values()):
            raise Http404
        result_id, run_id = form.cleaned_data["result"], form.cleaned_data["run"]
        result = get_object_or_404(Result, pk=result_id) if result_id else None
        run = result.run if result else get_object_or_404(Run, pk=run_id)
        if not result and failures(run).count() > QUICK_FAILURES:
            task = request_task(
                namespace=request.namespace,
                kind=REQUEST_ALL,
                subject=f"diagnoses of {run.pk}",
                title="Asking for diagnoses",
                page=f"{self.url()}?result__run={run.pk}",
                actor=actor_of(request),
                run=str(run.pk),
            )
            return to_task(task)
        count = request_diagnoses(run=run, result=result, actor=actor_of(request))
        messages.success(request, f"A worker will diagnose {counted(count, 'failure')}.")
        if result:
            page = reverse("admin:evals_result_change", args=[result.pk])
            return redirect(f"{page}?{results.ResultSelection.read(request.GET).query_string}#diagnosis")
        return redirect(f"{self.url()}?result__run={run.pk}")

    def gaps(self, request: Request) -> HttpResponse:
        context = {"title": "Documentation gaps", "page": paged(request, gaps()), **_progress(_latest_run())}
        return self.render(request, "diagnosis/causes/gaps.html", **context)

    def download(self, request: Request) -> HttpResponse:
        disposition = content_disposition_header(True, f"{request.namespace.slug}-documentation-gaps.csv") or ""
        return HttpResponse(as_csv(gaps()), "text/csv; charset=utf-8", headers={"Content-Disposition": disposition})


@admin.register(Calibration)
class CalibrationAdmin(OwnedAdmin):
    def get_urls(self) -> list[Any]:
        return [path("", self.page(self.latest), name="diagnosis_calibration_changelist")]

    def latest(self, request: Request) -> HttpResponse:
        if request.method == "POST":
            step = cancel_calibration if "cancel" in request.POST else request_calibration
            step(namespace=request.namespace, actor=actor_of(request))
            return redirect(self.url())
        return self.render(
            request,
            "diagnosis/calibration.html",
            title="Calibration",
            latest=Calibration.objects.first(),
            measured=Calibration.objects.filter(result__isnull=False).first(),
            weight=current_tuning().tuning.retrieval.question_weight,
            has_questions=current_questions().exists(),
            may_write=self.has_write_permission(request),
        )


def result_panel(request: Request, result: Result) -> str:
    if result.run.state != Run.State.COMPLETE or not failures(result.run).filter(pk=result.pk).exists():
        return ""
    context = {"diagnosis": Diagnosis.objects.filter(result=result).first(), "result": result}
    chosen = results.ResultSelection.read(request.GET)
    return render_to_string("diagnosis/causes/result.html", context | powers(request) | {"chosen": chosen}, request)


def run_panel(request: Request, run: Run) -> str:
    if run.state != Run.State.COMPLETE or not (progress := _progress(run))["failures"]:
        return ""
    return render_to_string("diagnosis/causes/run.html", progress | powers(request), request)


def _progress(run: Run | None) -> dict[str, Any]:
    if run is None:
        return {"failures": 0}
    groups = failures(run).values_list("diagnosis__state", "diagnosis__root_cause").annotate(count=Count("pk"))
    rows = list(groups.order_by("-count"))
    return {
        "run": run,
        "failures": sum(count for _, _, count in rows),
        "causes": [(cause, count) for state, cause, count in rows if state == Diagnosis.State.DONE],
        "waiting": sum(count for state, _, count in rows if state == Diagnosis.State.WAITING),
        "undiagnosed": sum(count for state, _, count in rows if state in (None, Diagnosis.State.FAILED)),
    }


def _latest_run() -> Run | None:
    try:
        return Run.latest()
    except Refused:
        return None
