"""The two pages that make a comparison: live trials, and recorded runs."""

from collections.abc import Callable

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import redirect

from evals.admin.evidence.forms import ComparisonForm, StartForm, UploadForm
from evals.admin.records import RecordAdmin
from evals.evidence import comparisons, recordings
from evals.evidence.plans import DEFAULT_PROMPT, plan_of
from evals.models.evidence import Comparison, Side
from integrations.provider.chat import HOW_TO_SET, has_chat_model
from tenants.admin.base import Request, actor_of, form_page
from tenants.errors import Refused


class StartingPages(RecordAdmin):
    def start(self, request: Request) -> HttpResponse:
        # Each comparison is most often a small step from the one before.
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
            lambda given, **common: comparisons.start(**common),
            title="Run trials",
            submit="Start",
            warning="" if has_chat_model() else f"Live trials need a chat model. {HOW_TO_SET}",
        )

    def upload(self, request: Request) -> HttpResponse:
        return self._create(
            request,
            UploadForm(request.POST or None, request.FILES or None),
            lambda given, **common: recordings.upload(
                baselines=given["baseline_files"],
                candidates=given["candidate_files"],
                keep_verdicts=given["keep_verdicts"],
                **common,
            ),
            title="Upload recorded runs",
            submit="Upload",
        )

    def _create(
        self, request: Request, form: ComparisonForm, make: Callable[..., Comparison], **page: str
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
                return redirect(self.url("change", made.pk))
        return form_page(request, form, back=self.url(), template="evals/evidence/start.html", opts=self.opts, **page)
