"""Baselines: their history, what each holds, and its JSON."""

from typing import Any

from django.contrib import admin
from django.db.models import Case, F, OuterRef, Subquery, When
from django.db.models.fields.json import KeyTextTransform
from django.http import HttpRequest, HttpResponse
from django.utils.formats import date_format

from core.text import one_line, percent
from evals import baselines
from evals.baseline_files import EXPORT, baseline_text, file_name
from evals.domain.outcomes import Outcome
from evals.domain.rates import PassRecord
from evals.models import Baseline, Entry, Result
from evals.queries import tasks
from evals.results import FirstMiss
from jobs.admin import to_task
from jobs.tasks import request_task
from tenants.admin.base import actor_of
from tenants.admin.read_only import ReadOnlyAdmin, paged
from tenants.middleware import Request

WORST_FIRST = (Outcome.FAILED, Outcome.UNSURE, Outcome.FLAKY, Outcome.PASSED)


@admin.register(Baseline)
class BaselineAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "passing", "locked", "locked_by", "why"]
    list_before_template = "evals/baselines/list_tools.html"

    def get_urls(self) -> list[Any]:
        return [self.route("<int:object_id>/export/", self.export, methods=["GET"]), *super().get_urls()]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return super().changelist_view(request, {"title": "Baselines", "current": Baseline.current()})

    @admin.display(description="Passed")
    def passing(self, baseline: Baseline) -> str:
        return f"{percent(baseline.pass_rate)} ({baseline.passed} of {baseline.total})"

    def locked(self, baseline: Baseline) -> str:
        return date_format(baseline.locked_at, "DATETIME_FORMAT")

    @admin.display(description="Note")
    def why(self, baseline: Baseline) -> str:
        return one_line(baseline.note, 100)

    def detail(self, request: Request, baseline: Baseline) -> HttpResponse:
        earlier = Baseline.objects.filter(number__lt=baseline.number).first()
        worst_first = Case(*(When(outcome=outcome, then=rank) for rank, outcome in enumerate(WORST_FIRST)))
        entries = baseline.entries.order_by(worst_first, "revision_id")
        page = paged(request, entries.values_list("pk", flat=True))
        then = Entry.objects.filter(baseline=earlier.pk if earlier else 0, query=OuterRef("query"))
        source = Result.objects.filter(run=baseline.run_id, query=OuterRef("query"), outcome=OuterRef("outcome"))
        rows = entries.filter(pk__in=list(page)).values(
            "outcome",
            "confidence",
            text=KeyTextTransform("query", "revision__content"),
            record=F("rates__whole__record"),
            miss=FirstMiss("log"),
            before=Subquery(then.values("outcome")),
            result_id=Subquery(source.values("pk")),
        )
        return self.render(
            request,
            "evals/baselines/detail.html",
            title=str(baseline),
            original=baseline,
            baseline=baseline,
            current=Baseline.current(),
            earlier=earlier,
            guarded=baselines.guarded() if baseline == Baseline.current() else None,
            page=page,
            rows=[row | {"record": row["record"] and PassRecord(**row["record"])} for row in rows],
        )

    def export(self, request: Request, object_id: int) -> HttpResponse:
        baseline = self.row(request, object_id)
        if baseline.entries.count() > tasks.QUICK_QUERIES:
            task = request_task(
                namespace=request.namespace,
                kind=EXPORT,
                subject=f"export of a baseline by {actor_of(request)}",
                title=f"Exporting {str(baseline).lower()}",
                page=self.url("change", baseline.pk),
                actor=actor_of(request),
                baseline=baseline.pk,
            )
            return to_task(task)
        return HttpResponse(
            baseline_text(baseline),
            content_type="application/json",
            headers={"Content-Disposition": f'attachment; filename="{file_name(baseline)}"'},
        )
