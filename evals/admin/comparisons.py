"""The page that sets any two runs side by side."""

from django import forms
from django.http import HttpResponse

from evals.admin.records import LISTED, RecordAdmin
from evals.comparing import compare
from evals.models import Run
from evals.triage import listing
from tenants.admin.base import Request
from tenants.errors import Refused

RUNS_OFFERED = 100


class CompareForm(forms.Form):
    before = forms.UUIDField(required=False)
    after = forms.UUIDField(required=False)


def comparison_page(runs: RecordAdmin, request: Request) -> HttpResponse:
    """With no runs named, the latest and the one before it."""
    form = CompareForm(request.GET)
    if not form.is_valid():
        raise Refused("That link names no run. Select two runs here to compare them.")
    complete = runs.get_queryset(request).filter(state=Run.State.COMPLETE)
    named = {side: runs.row(request, pk) for side, pk in form.cleaned_data.items() if pk}
    after = named.get("after") or complete.first()
    before = named.get("before") or (after and complete.filter(created_at__lt=after.created_at).first())
    if not before or not after:
        raise Refused("There is no earlier complete run to compare with.")
    found = compare(before=before, after=after)
    sections = []
    titled = {
        "Broke": found.broke,
        "Edited in between": found.edited,
        "Unsure in one run": found.unsure,
        "Mended": found.mended,
        "Flaky in one run": found.wavered,
    }
    for title, pairs in titled.items():
        rows = listing.rows([pair.after.result_id for pair in pairs[:LISTED]])
        sections.append((title, len(pairs), list(zip(pairs, rows, strict=False))))
    offered = sorted({before, after, *complete[:RUNS_OFFERED]}, key=lambda run: run.created_at, reverse=True)
    return runs.render(
        request,
        "evals/runs/compare.html",
        title="Compare runs",
        found=found,
        sections=sections,
        sides=[("before", before), ("after", after)],
        offered=offered,
    )
