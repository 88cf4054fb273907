"""A result: the baseline's answer beside today's, the evidence, and the ways to settle a failure."""

from collections.abc import Callable, Sequence
from typing import Any
from uuid import UUID

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from core.errors import Refused
from evals import results as listing
from evals import run_tasks
from evals.baselines import accept_results
from evals.domain.outcomes import Change, Outcome, best_answer
from evals.domain.spec import Status
from evals.highlights import shown
from evals.model_grading import grade_by_meaning
from evals.models import Baseline, Result, Run
from evals.queries.store import set_status
from evals.queries.wordings import accept_wording, misses
from evals.reviews import to_review
from jobs.admin import to_task
from tenants.admin.base import actor_of
from tenants.admin.read_only import ReadOnlyAdmin, ids
from tenants.middleware import Request
from tenants.roles import Role

RECENT = 30


@admin.register(Result)
class ResultAdmin(ReadOnlyAdmin):
    # Set in `planara_eval.admin`.
    panels: Sequence[Callable[[Any, Result], str]] = ()

    def get_queryset(self, request: HttpRequest) -> QuerySet[Result]:
        results = super().get_queryset(request).select_related("run", "query", "revision", "entry__baseline")
        return listing.with_standing(results).defer("run__revision_ids")

    def get_urls(self) -> list[Any]:
        return [
            self.route("<int:object_id>/wording/", self.wording, methods=["POST"]),
            self.route("<int:object_id>/retire/", self.retire, methods=["POST"]),
            self.route("<int:object_id>/accept/", self.accept, role=Role.ADMIN, methods=["POST"]),
            *super().get_urls(),
        ]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        """Results are listed on their run's page."""
        latest = Run.objects.filter(state=Run.State.COMPLETE, staging=False).values_list("pk", flat=True).first()
        return self._list(request, latest) if latest else redirect("admin:evals_run_changelist")

    def detail(self, request: Request, result: Result, typed: dict[str, str] | None = None) -> HttpResponse:
        chosen, spec = listing.ResultSelection.read(request.GET), result.query.spec
        first = result.explaining
        edited = result.revision.fingerprint != result.query.fingerprint
        # After an edit of the question itself, this answer says nothing about the new checks.
        gradable = first.passed is not None and spec.match_key == result.revision.spec.match_key
        recent = Result.objects.filter(query=result.query_id, run__staging=False).exclude(outcome="").order_by("-pk")
        # A comparison of two runs links here with the other run's result, which then stands in for the baseline's.
        others = Result.objects.filter(query=result.query_id, pk__in=ids(request.GET.getlist("against")))
        against = others.exclude(outcome="").first()
        reference = against.first if against else result.entry and best_answer(result.entry.history)
        return self.render(
            request,
            "evals/results/detail.html",
            title=str(result.query),
            original=result.run,
            result=result,
            asked=result.revision.spec,
            today=shown(first),
            answer_number=result.history.index(first) + 1,
            is_failing=result.outcome == Outcome.FAILED or result.change == Change.REGRESSION,
            against=against,
            reference=reference and shown(reference),
            attempts=[shown(attempt) for attempt in result.history],
            edited=edited,
            in_doubt=to_review(result.run).filter(pk=result.pk).exists(),
            regraded=grade_by_meaning(namespace=result.namespace, spec=spec, reply=first.reply)
            if edited and gradable
            else None,
            misses=misses(spec, first) if gradable and not (first.passed or spec.scenario) else [],
            recent=list(recent.values("pk", "run__created_at", shown=listing.SHOWN)[:RECENT])[::-1],
            chosen=chosen,
            view=listing.VIEWS[chosen.show][0],
            place=listing.place_of(result, chosen),
            panels=[panel(request, result) for panel in self.panels],
            typed=typed or {},
        )

    def wording(self, request: Request, object_id: int) -> HttpResponse:
        result = self.row(request, object_id)
        typed = {name: request.POST.get(name, "") for name in ("field", "fact", "words")}
        try:
            query = accept_wording(
                result=result,
                field=typed["field"],
                fact=typed["fact"],
                words=typed["words"],
                replace="replace" in request.POST,
                actor=actor_of(request),
            )
        except Refused as refusal:
            messages.error(request, str(refusal))
            return self.detail(request, result, typed)
        if misses(query.spec, result.explaining):
            messages.success(request, "Saved. This answer still misses another fact.")
            return self._open(request, result.pk)
        return self._move_on(request, result, f"Saved. The answer to “{query}” now states every fact.")

    def retire(self, request: Request, object_id: int) -> HttpResponse:
        result = self.row(request, object_id)
        set_status(namespace=request.namespace, queries=[result.query], status=Status.RETIRED, actor=actor_of(request))
        return self._move_on(request, result, f"“{result.query}” is retired.")

    def accept(self, request: Request, object_id: int) -> HttpResponse:
        result = self.row(request, object_id)
        if not run_tasks.is_quick(Baseline.current()):
            page, chosen = self._list(request, result.run_id)["Location"], [result.query_id]
            return to_task(
                run_tasks.request_accepting(run=result.run, query_ids=chosen, actor=actor_of(request), page=page)
            )
        baseline = accept_results(run=result.run, query_ids=[result.query_id], actor=actor_of(request))
        return self._move_on(request, result, f"{baseline} accepts this result of “{result.query}”.")

    def _move_on(self, request: Request, result: Result, message: str) -> HttpResponse:
        messages.success(request, message)
        chosen = listing.ResultSelection.read(request.GET)
        if following := listing.place_of(result, chosen).next:
            return self._open(request, following)
        return self._list(request, result.run_id)

    def _list(self, request: HttpRequest, run_id: UUID) -> HttpResponse:
        page = reverse("admin:evals_run_change", args=[run_id])
        return redirect(f"{page}?{listing.ResultSelection.read(request.GET).query_string}")

    def _open(self, request: Request, result_id: int) -> HttpResponse:
        return redirect(f"{self.url('change', result_id)}?{listing.ResultSelection.read(request.GET).query_string}")
