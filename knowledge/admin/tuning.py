"""The pages of the tuning: the form, the history, and each version's changes."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.paginator import Paginator
from django.forms import BoundField
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path

from core.errors import Refused
from knowledge.models import TuningVersion
from knowledge.tuning.schema import Retrieval, Tuning, differences, read_lines, tuning_as_lines
from knowledge.tuning.versions import (
    Versioned,
    change_tuning,
    current_tuning,
    file_differs,
    lost_fault_codes,
    tuning_at,
)
from tenants.admin.base import OwnedAdmin, actor_of, form_page
from tenants.admin.edits import merged_form
from tenants.middleware import Request


class TuningLinesField(forms.CharField):
    def __init__(self, part: str, example: str, help_text: str) -> None:
        self.part = part
        box = forms.Textarea({"rows": 6, "placeholder": example, "spellcheck": "false"})
        super().__init__(required=False, strip=False, widget=box, help_text=help_text)

    def clean(self, value: Any) -> list[Any]:
        try:
            return read_lines(self.part, super().clean(value))
        except Refused as error:
            raise forms.ValidationError(str(error)) from None


class TuningForm(forms.Form):
    version = forms.IntegerField(widget=forms.HiddenInput)
    ontology = TuningLinesField(
        "ontology",
        "winterize = storing drain flush",
        "One a line: a technician's term, “=”, and the manual's words for it.",
    )
    fault_codes = TuningLinesField(
        "fault_codes",
        "E102 = Cooling > Overheat alarm | coolant too hot",
        "One a line: the code, “=”, a heading or a chunk's id, and after “|” what it means. One of the two is enough.",
    )
    prompt_notes = TuningLinesField(
        "prompt_notes", "Give torques in Nm.", "One a line: instructions for the assistant's prompt."
    )
    reason = forms.CharField(required=False, max_length=500, help_text="Kept in the history.")

    def __init__(self, data: Any, stored: Versioned) -> None:
        lines = {part: "\n".join(entries) for part, entries in tuning_as_lines(stored.tuning).items()}
        super().__init__(data, initial={"version": stored.version, **lines, **dict(stored.tuning.retrieval)})
        for name, schema in Retrieval.model_json_schema()["properties"].items():
            kind = forms.IntegerField if schema["type"] == "integer" else forms.FloatField
            self.fields[name] = kind(
                label=schema["title"].capitalize(),
                help_text=f"{schema['description']} Empty means {schema['default']:g}.",
                required=False,
                min_value=schema["minimum"],
                max_value=schema["maximum"],
            )

    def retrieval(self) -> list[BoundField]:
        return [self[name] for name in Retrieval.model_fields]

    def tuning(self) -> Tuning:
        given = {name: value for name, value in self.cleaned_data.items() if value is not None}
        return Tuning().but(**{name: value for name, value in given.items() if name not in ("version", "reason")})


class RestoreForm(forms.Form):
    version = forms.IntegerField(widget=forms.HiddenInput)


@admin.register(TuningVersion)
class TuningAdmin(OwnedAdmin):
    """A namespace has one tuning, so the list page shows its form."""

    def get_urls(self) -> list[Any]:
        return [
            path("", self.page(self.edit), name="knowledge_tuningversion_changelist"),
            self.route("defaults/", self.defaults),
            path("<object_id>/", self.page(self.version), name="knowledge_tuningversion_change"),
        ]

    def edit(self, request: Request) -> HttpResponse:
        stored = current_tuning()
        form = merged_form(request, lambda data: TuningForm(data, stored))
        if form.is_valid():
            seen, reason = form.cleaned_data["version"], form.cleaned_data["reason"]
            try:
                return self._save(request, tuning=form.tuning(), expected_version=seen, reason=reason)
            except Refused as error:
                form.add_error(None, str(error))
        return form_page(
            request,
            form,
            "Tuning",
            template="knowledge/tuning.html",
            version=stored.version,
            lost=lost_fault_codes(stored.tuning),
            file_is_behind=stored.version and file_differs(request.namespace, *stored),
            history=Paginator(TuningVersion.objects.defer("content"), 20).get_page(request.GET.get("p")),
            editable=self.has_write_permission(request),
        )

    def version(self, request: Request, object_id: str) -> HttpResponse:
        return self._going_back(request, self.row(request, object_id))

    def defaults(self, request: Request) -> HttpResponse:
        return self._going_back(request, None)

    def _going_back(self, request: Request, row: TuningVersion | None) -> HttpResponse:
        now, then = current_tuning(), tuning_at(row.number if row else 0)
        name = f"version {row.number}" if row else "the defaults"
        form = RestoreForm(request.POST if request.method == "POST" else None, initial={"version": now.version})
        if form.is_valid():
            reason = f"Back to {name}"
            return self._save(request, tuning=then, expected_version=form.cleaned_data["version"], reason=reason)
        return self.render(
            request,
            "knowledge/tuning_version.html",
            title=name.capitalize(),
            name=name,
            row=row,
            form=form,
            changes=row and differences(tuning_at(row.number - 1), then),
            to_restore=differences(now.tuning, then),
            editable=self.has_write_permission(request),
        )

    def _save(self, request: Request, **change: Any) -> HttpResponse:
        version = change_tuning(namespace=request.namespace, actor=actor_of(request), **change)
        same = version == change["expected_version"]
        messages.success(request, "Nothing was changed." if same else f"Saved as version {version}, now in force.")
        return redirect(self.url())
