"""The pages for comparisons (start, upload, read, retry, export) and for model prices."""

import io
import json
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.contrib import admin, messages
from django.db.models import Count, Q, QuerySet
from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.utils.html import format_html

from core.errors import Refused
from core.text import storable
from evidence import comparisons, recordings, results, tasks
from evidence.admin.forms import ComparisonForm, StartForm, UploadForm
from evidence.comparisons import DEFAULT_PROMPT, Plan, plan_of
from evidence.drafts import findings_of, gate_state_of
from evidence.gate import Gate
from evidence.models import Comparison, ModelPrice, Side
from evidence.results import efficiency_of
from evidence.reviews import queue
from evidence.suites import log_use
from integrations.chat import HOW_TO_SET, has_chat_model
from jobs.admin import to_task
from jobs.models import Task
from jobs.tasks import QUICK_BYTES
from tenants import audit
from tenants.admin.base import OwnedAdmin, actor_of, form_page
from tenants.admin.read_only import ReadOnlyAdmin, paged
from tenants.middleware import Request
from tenants.roles import Role

TONES = {Gate.CANCELLED: "bad", Gate.FAIL: "bad", Gate.PENDING: "warn", Gate.PASS: "good"}


@admin.register(Comparison)
class ComparisonAdmin(ReadOnlyAdmin):
    list_display = ["name", "quality_gate", "cases", "baseline", "candidate", "created_at"]
    list_filter = ["suite"]
    list_before_template = "evidence/comparison_tools.html"

    def get_urls(self) -> list[Any]:
        return [
            self.route("start/", self.start, role=Role.REVIEWER),
            self.route("upload/", self.upload, role=Role.REVIEWER),
            self.route("<int:object_id>/retry/", self.retry, methods=["POST"]),
            self.route("<int:object_id>/cancel/", self.cancel, methods=["POST"]),
            # The files reveal each draft's side, which reviewers must not know.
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

    def start(self, request: Request) -> HttpResponse:
        # Start from the last comparison's settings, since the next is usually similar.
        last = Comparison.objects.filter(uploaded=False).values("plan", "suite").first()
        setup = {"model": settings.PLANARA_CHAT_MODEL, "prompt": DEFAULT_PROMPT.read_text()}
        initial = {
            f"{side}_{name}": value
            for side in Side.values
            for name, value in (last["plan"][side] if last else setup).items()
        }
        return self._create(
            request,
            StartForm(request.POST or None, initial=initial | {"suite": last and last["suite"]}),
            _start,
            title="Run trials",
            submit="Start",
            warning="" if has_chat_model() else f"Live trials need a chat model. {HOW_TO_SET}",
        )

    def upload(self, request: Request) -> HttpResponse:
        return self._create(
            request,
            UploadForm(request.POST or None, request.FILES or None),
            _upload,
            title="Upload recorded runs",
            submit="Upload",
        )

    def _create(
        self, request: Request, form: ComparisonForm, make: Callable[..., Comparison | Task], **page: str
    ) -> HttpResponse:
        if form.is_valid():
            given = form.cleaned_data
            try:
                made = make(
                    given,
                    suite=given["suite"],
                    hold_out=given["hold_out"],
                    plan=plan_of(given),
                    actor=actor_of(request),
                )
            except Refused as refusal:
                form.add_error(None, str(refusal))
            else:
                return to_task(made) if isinstance(made, Task) else redirect(self.url("change", made.pk))
        return form_page(request, form, back=self.url(), template="evidence/start.html", opts=self.opts, **page)

    def detail(self, request: Request, comparison: Comparison) -> HttpResponse:
        plan = Plan(**comparison.plan)
        context: dict[str, Any] = {"comparison": comparison, "plan": plan}
        context["setups"] = {side: plan.setup(side) for side in Side.values}
        if comparison.state == Comparison.State.WAITING:
            context["progress"] = comparison.trials.aggregate(total=Count("*"), done=Count("pk", Q(is_done=True)))
        else:
            state = gate_state_of(comparison)
            rows = results.case_rows(comparison, state)
            unanswered = comparison.trials.filter(was_retried=False).exclude(is_done=True, error="")
            context |= {
                "gate": state.gate,
                "tone": TONES[state.gate],
                "repeats": [(report.gate, TONES[report.gate]) for report in state.reports],
                "sample": results.sample_summary(state),
                "faults": results.coverage_faults(state),
                "page": paged(request, rows),
                "failed": sum(row.gate is Gate.FAIL for row in rows),
                "open": sum(row.is_open for row in rows),
                "to_review": queue().filter(pk__in=comparison.trials.values("draft")).first(),
                "unanswered": 0 if comparison.uploaded else unanswered.count(),
                "unsent": comparison.trials.filter(is_done=False).count(),
                "models": sorted({(trial.side, trial.model) for trial in state.trials if trial.model}),
                "efficiency": (sides := efficiency_of(state, plan)),
                "slowest": max(one.latency_ms.get("slowest", 0) for one in sides) if sides else 0,
            }
        return self.render(request, "evidence/comparison.html", title=str(comparison), original=comparison, **context)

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
            "evidence/trial.html",
            title=str(trial),
            original=comparison,
            comparison=comparison,
            trial=trial,
            setup=Plan(**comparison.plan).setup(trial.side),
            message=comparison.inputs.get(trial.key),
            earlier=ended.filter(
                side=trial.side, key=trial.key, repeat=trial.repeat, was_retried=True, pk__lt=trial.pk
            ),
            cell=results.cell_of(comparison, trial),
            is_withheld=queue().filter(pk__in=comparison.trials.filter(key=trial.key).values("draft")).exists(),
            findings=trial.draft and findings_of(trial.draft),
            choices=_choices_in(json.loads(trial.response)),
        )

    def retry(self, request: Request, object_id: int) -> HttpResponse:
        messages.success(request, comparisons.retry(comparison=self.row(request, object_id), actor=actor_of(request)))
        return redirect(self.url("change", object_id))

    def cancel(self, request: Request, object_id: int) -> HttpResponse:
        comparison, actor = self.row(request, object_id), actor_of(request)
        is_quick = comparison.trials.filter(is_done=True).count() <= tasks.QUICK_TRIALS
        comparisons.cancel(comparison=comparison, actor=actor, collect=is_quick)
        messages.success(request, "Cancelled. No more requests are sent.")
        if not is_quick:
            return to_task(tasks.request_collecting(comparison=comparison, actor=actor))
        return redirect(self.url("change", object_id))

    def export(self, request: Request, object_id: int) -> HttpResponseBase:
        comparison = self.row(request, object_id)
        if comparison.trials.count() > tasks.QUICK_TRIALS:
            return to_task(tasks.request_export(comparison=comparison, actor=actor_of(request)))
        name, data = recordings.export_zip(comparison=comparison, actor=actor_of(request))
        return FileResponse(io.BytesIO(data), as_attachment=True, filename=name)


@admin.register(ModelPrice)
class ModelPriceAdmin(OwnedAdmin):
    """Cost estimates use only the prices that an admin enters here."""

    intro = "A comparison estimates what each side costs from these prices, and from no others."
    add_label = "Add a price"
    list_display = ["model", "currency", "input", "cached_input", "output"]

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_write_permission(request)

    def save_model(self, request: Any, obj: ModelPrice, form: Any, change: bool) -> None:
        request.namespace.lock()
        if ModelPrice.objects.filter(model=obj.model).exclude(pk=obj.pk).exists():
            raise Refused(f"“{obj}” already has a price. Change that one.")
        super().save_model(request, obj, form, change)
        self._audit(request, f"Set the price of “{obj}”: {obj.input} in, {obj.output} out ({obj.currency}).")

    def delete_model(self, request: HttpRequest, obj: ModelPrice) -> None:
        super().delete_model(request, obj)
        self._audit(request, f"Removed the price of “{obj}”.")

    def _audit(self, request: Any, summary: str) -> None:
        audit.record(namespace=request.namespace, actor=actor_of(request), action="evidence.price", summary=summary)


def _start(given: dict[str, Any], **common: Any) -> Comparison | Task:
    is_quick = given["suite"].cases.count() * given["repeats"] * len(Side) <= tasks.QUICK_TRIALS
    return comparisons.start(**common) if is_quick else tasks.request_start(**common)


def _upload(given: dict[str, Any], **common: Any) -> Comparison | Task:
    baselines, candidates = given["baseline_files"], given["candidate_files"]
    size = sum(len(data) for _, data in baselines + candidates)
    is_quick = size <= QUICK_BYTES and given["suite"].cases.count() * len(baselines) * len(Side) <= tasks.QUICK_TRIALS
    upload = recordings.upload if is_quick else tasks.request_upload
    return upload(baselines=baselines, candidates=candidates, keep_verdicts=given["keep_verdicts"], **common)


def _choices_in(response: Any) -> str:
    """Leaves out the response's usage and timings, which are shown only after the gate has passed."""
    shown = response.get("choices", response) if isinstance(response, dict) else response
    return "" if shown is None else storable(json.dumps(shown, indent=2, ensure_ascii=False))
