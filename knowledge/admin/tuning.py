"""The pages of the tuning: the form, the history, and each version's changes."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path

from knowledge.admin.tuning_form import TuningForm
from knowledge.models import TuningVersion
from knowledge.tuning import files
from knowledge.tuning.lines import differences
from knowledge.tuning.sections import lost_fault_codes
from knowledge.tuning.versions import StaleTuning, change_tuning, current_tuning, tuning_at
from tenants.admin.base import OwnedAdmin, Request, actor_of, form_page
from tenants.errors import Refused


class RestoreForm(forms.Form):
    version = forms.IntegerField(widget=forms.HiddenInput)


@admin.register(TuningVersion)
class TuningAdmin(OwnedAdmin):
    """A namespace has one tuning, so the form stands where the list would."""

    def get_urls(self) -> list[Any]:
        return [
            path("", self.page(self.edit), name="knowledge_tuningversion_changelist"),
            path("<object_id>/", self.page(self.version), name="knowledge_tuningversion_change"),
        ]

    def edit(self, request: Request) -> HttpResponse:
        stored = current_tuning()
        form = TuningForm(request.POST if request.method == "POST" else None, stored)
        missed = []
        if form.is_valid():
            seen, reason = form.cleaned_data["version"], form.cleaned_data["reason"]
            try:
                return self._save(request, tuning=form.tuning(), expected_version=seen, reason=reason)
            except StaleTuning:
                # What was typed stays, and saving it again is then a choice made with the other change in view.
                stored = current_tuning()
                missed = differences(tuning_at(seen), stored.tuning)
                form = TuningForm({**request.POST.dict(), "version": stored.version}, stored)
                form.add_error(None, "Not saved: the tuning was changed while you were editing it.")
            except Refused as error:
                form.add_error(None, str(error))
        return form_page(
            request,
            form,
            "Tuning",
            template="knowledge/tuning.html",
            version=stored.version,
            missed=missed,
            lost=lost_fault_codes(stored.tuning),
            file_is_behind=stored.version and files.is_behind(request.namespace, *stored),
            history=Paginator(TuningVersion.objects.defer("content"), 20).get_page(request.GET.get("p")),
            editable=self.has_write_permission(request),
        )

    def version(self, request: Request, object_id: str) -> HttpResponse:
        row, now = self.row(request, object_id), current_tuning()
        then = tuning_at(row.number)
        form = RestoreForm(request.POST if request.method == "POST" else None, initial={"version": now.version})
        if form.is_valid():
            reason = f"Back to version {row.number}"
            return self._save(request, tuning=then, expected_version=form.cleaned_data["version"], reason=reason)
        return self.render(
            request,
            "knowledge/tuning_version.html",
            title=str(row),
            row=row,
            form=form,
            changes=differences(tuning_at(row.number - 1), then),
            to_restore=differences(now.tuning, then),
            editable=self.has_write_permission(request),
        )

    def _save(self, request: Request, **change: Any) -> HttpResponse:
        version = change_tuning(namespace=request.namespace, actor=actor_of(request), **change)
        same = version == change["expected_version"]
        messages.success(request, "Nothing was changed." if same else f"Saved as version {version}, now in force.")
        return redirect(self.url())
