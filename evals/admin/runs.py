"""Runs: start one, watch it, read its results, lock it, and compare two."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import F, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.formats import date_format

from core.errors import Refused
from core.text import counted, one_line, percent
from evals import results, run_tasks
from evals.baselines import TooManyFailures, accept_results, lock_baseline, losses_of_lock
from evals.domain.outcomes import NONE_PASSED, AlertType
from evals.domain.spec import RUNS_NIGHTLY, Status
from evals.domain.summary import worst_first
from evals.models import Baseline, Query, Result, Run, Target
from evals.reports.data import particulars
from evals.results import headline
from evals.reviews import to_review
from evals.run_comparison import compare
from evals.runs.requests import RunRequest, cancel_run, progress_of, queue_run
from evals.templatetags.verdicts import badge, duration
from jobs.admin import to_task
from tenants.admin.base import actor_of, form_page, posted
from tenants.admin.read_only import LISTED, ReadOnlyAdmin, ids, paged, powers
from tenants.middleware import Request
from tenants.roles import Role

RUNS_OFFERED = 100
TAGS_SHOWN = 30

HEADLINED = (AlertType.REGRESSION, AlertType.NEW_FAILURE)
SECTIONS = {
    "broke": "Broke",
    "edited": "Edited in between",
    "unsure": "Unsure in one run",
    "mended": "Mended",
    "wavered": "Flaky in one run",
}


class CompareForm(forms.Form):
    before = forms.UUIDField(required=False)
    after = forms.UUIDField(required=False)


class StartRunForm(forms.Form):
    target = forms.CharField(required=False)
    label = forms.CharField(required=False, max_length=200)


class LockForm(forms.Form):
    note = forms.CharField(required=False, max_length=500, help_text="Why, for the history of baselines.")
    leave_out_errors = forms.BooleanField(
        label="Leave out the queries that ended in error",
        error_messages={"required": "Tick this, or go back and retry the errors first."},
    )
    accept_failures = forms.BooleanField(
        label="Accept these failures anyway",
        error_messages={"required": "Tick this, or check the assistant and run again."},
    )


@admin.register(Run)
class RunAdmin(ReadOnlyAdmin):
    # Set in `planara_eval.admin`.
    panels: Sequence[Callable[[Any, Run], str]] = ()
    list_display = ["when", "tested", "verdict", "official_score", "missed", "latency", "usage", "started_by"]
    list_filter = ["state", "staging"]
    list_before_template = "evals/runs/list_tools.html"
    actions = ["compare_selected"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Run]:
        return super().get_queryset(request).defer("revision_ids")

    def get_urls(self) -> list[Any]:
        return [
            self.route("start/", self.start, methods=["POST"]),
            self.route("compare/", self.compare, methods=["GET"]),
            self.route("<uuid:object_id>/progress/", self.progress, methods=["GET"]),
            self.route("<uuid:object_id>/cancel/", self.cancel, methods=["POST"]),
            self.route("<uuid:object_id>/retry/", self.retry, methods=["POST"]),
            self.route("<uuid:object_id>/regrade/", self.regrade, methods=["POST"]),
            self.route("<uuid:object_id>/lock/", self.lock, role=Role.ADMIN),
            self.route("<uuid:object_id>/accept/", self.accept, role=Role.ADMIN, methods=["POST"]),
            *super().get_urls(),
        ]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        others = Target.objects.exclude(name=Target.DEFAULT).values_list("name", flat=True)
        return super().changelist_view(request, {"title": "Runs", "staging_targets": list(others), **powers(request)})

    @admin.display(description="Run")
    def when(self, run: Run) -> str:
        return date_format(run.created_at, "DATETIME_FORMAT")

    @admin.display(description="Label")
    def tested(self, run: Run) -> str | None:
        return one_line(run.label, 24) or None

    def verdict(self, run: Run) -> str:
        tone, text = headline(run)
        return badge(f"Staging: {text.lower()}" if run.staging else text, tone)

    def official_score(self, run: Run) -> str | None:
        official = run.summary.official
        return f"{percent(official.pass_rate)} ({official.passed} of {official.total})" if official.total else None

    @admin.display(description="Not passed")
    def missed(self, run: Run) -> str | None:
        official = run.summary.official
        counts = {
            "failed": official.failed,
            "unsure": official.unsure,
            "flaky": official.flaky,
            "in error": official.errors,
        }
        return ", ".join(f"{count} {name}" for name, count in counts.items() if count) or None

    @admin.display(description="Latency")
    def latency(self, run: Run) -> str | None:
        median = run.summary.figures.latency_p50
        return None if median is None else duration(median)

    @admin.display(description="Tokens and cost")
    def usage(self, run: Run) -> str | None:
        usage = run.summary.usage
        return usage.tokens + ("" if usage.cost is None else f" · {usage.price}") if usage.counted else None

    @admin.action(description="Compare the two selected runs", permissions=["view"])
    def compare_selected(self, request: HttpRequest, runs: QuerySet[Run]) -> HttpResponse:
        chosen = list(runs.order_by("created_at").values_list("pk", flat=True)[:3])
        if len(chosen) != 2:
            raise Refused("Select exactly two runs to compare.")
        return redirect(f"{self.url('compare')}?before={chosen[0]}&after={chosen[1]}")

    def detail(self, request: Request, run: Run) -> HttpResponse:
        chosen = results.ResultSelection.read(request.GET)
        counts = results.counts(run, chosen)
        page = paged(request, results.listed(run, chosen).values_list("pk", flat=True))
        summary, unsorted = run.summary, results.listed(run, results.ResultSelection("unsorted"))
        return self.render(
            request,
            "evals/runs/detail.html",
            title=str(run),
            original=run,
            run=run,
            headline=headline(run),
            summary=summary,
            progress=progress_of(run) if run.state in Run.UNFINISHED else None,
            lock=run.locks.first(),
            # The headline already tells of the first regression or new failure.
            notes=[alert for n, alert in enumerate(run.alerts) if n or alert.type not in HEADLINED],
            can_retry=summary.everything.errors and run.is_latest,
            first_unsorted=unsorted.values_list("pk", flat=True).first() if summary.everything.failed else None,
            first_unsure=to_review(run).values_list("pk", flat=True).first(),
            target=json.dumps(run.target, indent=2, ensure_ascii=False),
            particulars=[one for one in particulars(run) if one[0] != "Label"],
            by_tag=worst_first(summary.by_tag)[:TAGS_SHOWN],
            chosen=chosen,
            views=[(name, title, counts[name]) for name, (title, _) in results.VIEWS.items()],
            page=page,
            rows=results.rows(list(page)),
            panels=[panel(request, run) for panel in self.panels],
        )

    def progress(self, request: Request, object_id: str) -> HttpResponse:
        """Polled by the run's page, which it reloads at the end."""
        run = self.row(request, object_id)
        if run.state not in Run.UNFINISHED:
            return HttpResponse(headers={"HX-Refresh": "true"})
        return self.render(request, "evals/runs/progress.html", run=run, progress=progress_of(run))

    def start(self, request: Request) -> HttpResponse:
        form = StartRunForm(request.POST)
        if not form.is_valid():
            raise Refused("A label is plain text of at most 200 characters. Change it, and start the run again.")
        name = form.cleaned_data["target"] or Target.DEFAULT
        if name != Target.DEFAULT and not Target.objects.filter(name=name).exists():
            raise Refused("There is no such target any more. Choose another.")
        # Refuse here: such a run would only open an alert and notify the channels.
        if not Target.objects.filter(name=name).exists():
            raise Refused("No assistant is connected yet. Connect one under Settings → Targets, then run.")
        if not Query.objects.filter(status__in=RUNS_NIGHTLY).exists():
            raise Refused("No query is golden, approved or on trial yet. Add some under Queries, then run.")
        return self._queue(request, RunRequest(target=name, label=form.cleaned_data["label"]))

    def retry(self, request: Request, object_id: str) -> HttpResponse:
        run = self.row(request, object_id)
        return self._queue(request, RunRequest(retry_of=run.pk, label=run.label))

    def regrade(self, request: Request, object_id: str) -> HttpResponse:
        run = self.row(request, object_id)
        return self._queue(request, RunRequest(target=run.request.get("target", Target.DEFAULT), regrade_of=run.pk))

    def _queue(self, request: Request, wanted: RunRequest) -> HttpResponse:
        run = queue_run(namespace=request.namespace, request=wanted, actor=actor_of(request))
        return redirect(self.url("change", run.pk))

    def cancel(self, request: Request, object_id: str) -> HttpResponse:
        cancel_run(run=self.row(request, object_id), actor=actor_of(request))
        return redirect(self.url("change", object_id))

    def lock(self, request: Request, object_id: str) -> HttpResponse:
        run = self.row(request, object_id)
        run.require_complete()
        form = LockForm(posted(request))
        if not run.summary.to_lock.errors:
            del form.fields["leave_out_errors"]
        if not (losses := losses_of_lock(run)):
            del form.fields["accept_failures"]
        if form.is_valid():
            if not run_tasks.is_quick(run, Baseline.current()):
                return to_task(run_tasks.request_lock(run=run, actor=actor_of(request), **form.cleaned_data))
            baseline = lock_baseline(namespace=request.namespace, run=run, actor=actor_of(request), **form.cleaned_data)
            messages.success(request, run_tasks.LOCKED.format(baseline))
            return redirect("admin:evals_baseline_change", baseline.pk)
        golden = results.listed(run, results.ResultSelection()).filter(status=Status.GOLDEN)
        accepted = golden.filter(outcome__in=NONE_PASSED)
        return form_page(
            request,
            form,
            "Lock as baseline",
            submit="Lock the baseline",
            back=self.url("change", run.pk),
            template="evals/runs/lock.html",
            opts=self.opts,
            original=run,
            run=run,
            golden=run.summary.golden,
            approved=run.summary.approved,
            losses=losses,
            current=Baseline.current(),
            edited=golden.exclude(revision__fingerprint=F("query__fingerprint")).count(),
            rows=results.rows(list(accepted.values_list("pk", flat=True)[:LISTED])),
        )

    def accept(self, request: Request, object_id: str) -> HttpResponse:
        run = self.row(request, object_id)
        ticked = ids(request.POST.getlist("result"))
        query_ids = list(Result.objects.filter(run=run, pk__in=ticked).values_list("query_id", flat=True))
        if not query_ids:
            raise Refused("Tick the results to accept first.")
        back = f"{self.url('change', run.pk)}?{results.ResultSelection.read(request.GET).query_string}"
        chosen: dict[str, Any] = {"query_ids": query_ids, "accept_failures": "accept_failures" in request.POST}
        try:
            if not run_tasks.is_quick(Baseline.current()):
                return to_task(run_tasks.request_accepting(run=run, actor=actor_of(request), page=back, **chosen))
            baseline = accept_results(run=run, actor=actor_of(request), **chosen)
        except TooManyFailures as refusal:
            return form_page(
                request,
                None,
                "Accept into the baseline",
                submit="Accept these failures anyway",
                back=back,
                template="evals/runs/accept.html",
                opts=self.opts,
                original=run,
                losses=refusal.losses,
                ticked=ticked,
                rows=results.rows(ticked[:LISTED]),
            )
        messages.success(request, f"{counted(len(query_ids), 'result')} accepted, in {str(baseline).lower()}.")
        return redirect(back)

    def compare(self, request: Request) -> HttpResponse:
        """Two runs side by side. By default, the latest and the one before it."""
        form = CompareForm(request.GET)
        if not form.is_valid():
            raise Refused("That link names no run. Select two runs here to compare them.")
        complete = self.get_queryset(request).filter(state=Run.State.COMPLETE)
        named = {side: self.row(request, pk) for side, pk in form.cleaned_data.items() if pk}
        after = named.get("after") or complete.first()
        before = named.get("before") or (after and complete.filter(created_at__lt=after.created_at).first())
        if not before or not after:
            raise Refused("There is no earlier complete run to compare with.")
        if run_tasks.is_quick(before, after):
            found = compare(before=before, after=after)
        elif "ready" in request.GET and (ready := run_tasks.ready_comparison(before=before, after=after)):
            found = ready
        else:
            return to_task(run_tasks.request_comparison(before=before, after=after, actor=actor_of(request)))
        sections = []
        for name, title in SECTIONS.items():
            pairs = getattr(found, name)
            rows = results.rows([pair.after.result_id for pair in pairs[:LISTED]])
            sections.append((title, found.counts[name], list(zip(pairs, rows, strict=False))))
        offered = sorted({before, after, *complete[:RUNS_OFFERED]}, key=lambda run: run.created_at, reverse=True)
        return self.render(
            request,
            "evals/runs/compare.html",
            title="Compare runs",
            found=found,
            sections=sections,
            sides=[("before", before), ("after", after)],
            offered=offered,
        )
