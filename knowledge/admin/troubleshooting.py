"""The pages of diagnostic templates: the list, the drawn tree with its versions and sessions, and the forms."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import Q
from django.db.models.functions import Coalesce
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import path
from django.utils.html import format_html_join

from core.errors import Refused
from core.parsing import MAX_BYTES
from core.text import counted, percent
from knowledge.admin.documents import PER_PAGE
from knowledge.admin.uploads import Files
from knowledge.models import DiagnosticTemplate, Document, Extraction
from knowledge.troubleshooting import templates
from knowledge.troubleshooting.extraction import request_extraction
from knowledge.troubleshooting.formats import build, read_outline, unfold, write_outline
from knowledge.troubleshooting.sessions import clear_flag
from knowledge.troubleshooting.tree import MAX_NAME_CHARS, Tree
from tenants.admin.base import OwnedAdmin, actor_of, form_page
from tenants.admin.edits import merged_form
from tenants.middleware import Request
from tenants.roles import Role

EXAMPLE = """Check: Is pilot water flowing?
  If: yes
    Cause: Stuck thermostat
    Repair: Replace the thermostat.
  If: no
    Cause: Worn impeller
    Repair: Replace the impeller."""


TONES = {"approved": "good", "draft": "info"}


class TemplateForm(forms.Form):
    seen = forms.IntegerField(widget=forms.HiddenInput, initial=0)
    name = forms.CharField(max_length=MAX_NAME_CHARS, help_text="Sessions and diagnostic queries refer to it.")
    symptoms = forms.CharField(
        widget=forms.Textarea({"rows": 2}), help_text="One to a line, in the ways that technicians say it."
    )
    telemetry = forms.CharField(
        label="Telemetry conditions",
        required=False,
        widget=forms.Textarea({"rows": 2}),
        help_text="One to a line, such as “coolant_c > 100”. Readings that break one rule the template out.",
    )
    source = forms.CharField(required=False, help_text="Where it comes from, such as a manual's section.")
    outline = forms.CharField(
        label="Checks and causes",
        strip=False,
        widget=forms.Textarea({"rows": 18, "wrap": "off", "placeholder": EXAMPLE, "spellcheck": "false"}),
        help_text="Indent each “If:” under its “Check:”, and follow it with a “Check:”, or a “Cause:” and its "
        "“Repair:”. To reach one twice, label it, as “Check [fuel]:”, and write “Go to: fuel”.",
    )

    def __init__(self, data: Any, template: DiagnosticTemplate | None) -> None:
        super().__init__(data)
        if template:
            tree = template.latest.tree
            self.fields["name"].disabled = True
            self.initial = {
                "seen": template.versions.count(),
                "name": tree.name,
                "symptoms": "\n".join(tree.symptoms),
                "telemetry": "\n".join(tree.telemetry),
                "source": tree.source,
                "outline": write_outline(tree),
            }

    def tree(self) -> Tree:
        """Raises `Refused`."""
        given = self.cleaned_data
        lists = {name: [line for line in given[name].split("\n") if line.strip()] for name in ("symptoms", "telemetry")}
        return build(
            {"name": given["name"], "source": given["source"], "nodes": read_outline(given["outline"]), **lists}
        )


class ImportForm(forms.Form):
    chosen = forms.Field(label="Files", widget=Files({"accept": ".json,.yaml,.yml"}), help_text="One or several.")
    draft = forms.BooleanField(label="Import as drafts, to approve later", required=False)


class AwaitsFilter(admin.SimpleListFilter):
    title = "what it awaits"
    parameter_name = "awaits"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("approval", "Approval"), ("review", "Review, since its success fell")]

    def queryset(self, request: HttpRequest, queryset: Any) -> Any:
        return queryset.filter(DiagnosticTemplate.AWAITS.get(self.value() or "", Q()))


@admin.register(DiagnosticTemplate)
class TemplateAdmin(OwnedAdmin):
    write_role = Role.REVIEWER
    list_display = ["name", "status_badges", "used", "success", "time_to_cause", "changed_at"]
    list_filter = ["status", AwaitsFilter]
    search_fields = ["name", "current__content__symptoms"]
    list_before_template = "knowledge/troubleshooting/list_tools.html"

    def get_urls(self) -> list[Any]:
        name = "knowledge_diagnostictemplate"
        return [
            path("", self.page(self.listing, methods=["GET"]), name=f"{name}_changelist"),
            path("add/", self.page(self.edit, role=self.write_role), name=f"{name}_add"),
            path("import/", self.page(self.upload, role=self.write_role), name=f"{name}_import"),
            path("extract/", self.page(self.extract, methods=["POST"]), name=f"{name}_extract"),
            path("<int:object_id>/", self.page(self.detail, methods=["GET"]), name=f"{name}_change"),
            path("<int:object_id>/edit/", self.page(self.edit, role=self.write_role), name=f"{name}_edit"),
            path("<int:object_id>/approve/", self.page(self.approve, methods=["POST"]), name=f"{name}_approve"),
            path("<int:object_id>/retire/", self.page(self.retire, methods=["POST"]), name=f"{name}_retire"),
            path("<int:object_id>/clear/", self.page(self.clear, methods=["POST"]), name=f"{name}_clear"),
        ]

    @admin.display(description="Status", ordering="status")
    def status_badges(self, template: DiagnosticTemplate) -> str:
        badges = [(TONES.get(template.status, ""), template.get_status_display())]
        badges += [("info", "New version to approve")] if template.proposed_id else []
        badges += [("warn", "Success fell")] if template.flagged_at else []
        return format_html_join(" ", '<span class="pl-badge {}">{}</span>', badges)

    @admin.display(description="Sessions", ordering="usage_count")
    def used(self, template: DiagnosticTemplate) -> str:
        return f"{template.usage_count:,}"

    def success(self, template: DiagnosticTemplate) -> str:
        rate = template.success_rate
        return "–" if rate is None else f"{percent(rate)} of {template.completions:,}"

    @admin.display(description="Time to cause")
    def time_to_cause(self, template: DiagnosticTemplate) -> str:
        if (seconds := template.average_resolution_s) is None:
            return "–"
        if seconds < 120:
            return f"{seconds:.0f} s"
        return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"

    def listing(self, request: Request) -> HttpResponse:
        extractions = Extraction.objects.filter(revision__in=Document.objects.values("current"))
        context = {
            "title": "Diagnostic templates",
            "unread": Document.objects.exclude(current=None).count() - extractions.exclude(state="waiting").count(),
            "failed": extractions.exclude(error="").select_related("revision")[:5],
        }
        return self.changelist_view(request, context)

    def detail(self, request: Request, object_id: int) -> HttpResponse:
        template = self.row(request, object_id)
        wanted = _number(request.GET.get("version", ""))
        shown = get_object_or_404(template.versions, number=wanted) if wanted else template.latest
        return self.render(
            request,
            "knowledge/troubleshooting/detail.html",
            title=template.name,
            original=template,
            status_badges=self.status_badges(template),
            figures=[
                ("Sessions", self.used(template), f"{template.abandoned:,} abandoned"),
                ("Success", self.success(template), "completed sessions that confirmed its diagnosis"),
                ("Time to cause", self.time_to_cause(template), "on average, from the start to a confirmed cause"),
            ],
            shown=shown,
            chunk_page=shown.chunk and shown.chunk.position // PER_PAGE + 1,
            start=unfold(shown.tree),
            paths=len(shown.tree.paths()),
            versions=template.versions.defer("content")[:50],
            sessions=template.sessions.order_by(Coalesce("ended_at", "started_at").desc(), "-id")[:10],
            may_write=self.has_write_permission(request),
        )

    def edit(self, request: Request, object_id: int | None = None) -> HttpResponse:
        template = None if object_id is None else self.row(request, object_id)
        form = merged_form(request, lambda data: TemplateForm(data, template))
        if form.is_valid():
            try:
                seen = form.cleaned_data["seen"]
                saved = templates.edit(
                    namespace=request.namespace, tree=form.tree(), seen=seen, actor=actor_of(request)
                )
            except Refused as refusal:
                form.add_error(None, str(refusal))
            else:
                messages.success(request, str(saved))
                return redirect(self.url("change", saved.template.pk))
        title = f"Edit {template}" if template else "New diagnostic template"
        back = self.url("change", template.pk) if template else self.url()
        return form_page(request, form, title, back=back, template="knowledge/troubleshooting/edit.html")

    def upload(self, request: Request) -> HttpResponse:
        form = ImportForm(request.POST or None, request.FILES or None)
        if form.is_valid():
            files = ((file.name, file.read(MAX_BYTES + 1)) for file in form.cleaned_data["chosen"])
            try:
                saved = templates.import_templates(
                    namespace=request.namespace, files=files, actor=actor_of(request), draft=form.cleaned_data["draft"]
                )
            except Refused as refusal:
                form.add_error(None, f"Nothing was imported. {refusal}")
            else:
                changed = sum(one.changed for one in saved)
                messages.success(request, f"Saved {counted(changed, 'template')}; {len(saved) - changed} unchanged.")
                return redirect(self.url())
        intro = "JSON or YAML. A template with a stored one's name becomes its next version."
        return form_page(request, form, "Import diagnostic templates", intro=intro, submit="Import", back=self.url())

    def extract(self, request: Request) -> HttpResponse:
        request_extraction(namespace=request.namespace, actor=actor_of(request))
        messages.success(request, "A worker will look through the documents. What it finds appears here as drafts.")
        return redirect(self.url())

    def approve(self, request: Request, object_id: int) -> HttpResponse:
        number = _number(request.POST.get("version", ""))
        templates.approve(template=self.row(request, object_id), number=number, actor=actor_of(request))
        messages.success(request, f"Version {number} is in use.")
        return redirect(self.url("change", object_id))

    def retire(self, request: Request, object_id: int) -> HttpResponse:
        template = self.row(request, object_id)
        templates.retire(template=template, actor=actor_of(request))
        clear_flag(template=template, actor=actor_of(request))
        messages.success(request, "Retired. Approve a version to bring it back.")
        return redirect(self.url("change", object_id))

    def clear(self, request: Request, object_id: int) -> HttpResponse:
        clear_flag(template=self.row(request, object_id), actor=actor_of(request))
        messages.success(request, "The flag is cleared. Its success is watched afresh from now.")
        return redirect(self.url("change", object_id))


def _number(text: str) -> int:
    return int(text[:9]) if text.isdecimal() else 0
