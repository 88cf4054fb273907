"""Suites, the import of their cases, and the log of their held-out cases."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.utils.html import format_html

from evals.admin.evidence.forms import ImportForm
from evals.admin.records import RecordAdmin
from evals.evidence.suites import import_cases
from evals.models.evidence import HeldOutUse, Suite
from tenants.admin.base import OwnedAdmin, Request, actor_of, form_page
from tenants.errors import Refused
from tenants.roles import Role
from tenants.structured import MAX_BYTES
from tenants.text import counted, one_line


def _cases_link(suite: Suite, count: int, *, held_out: bool) -> str:
    url = f"{reverse('admin:evals_evidencecase_changelist')}?suite__id__exact={suite.pk}&held_out__exact={held_out:d}"
    return format_html('<a class="pl-link" href="{}">{}</a>', url, counted(count, "case"))


@admin.register(Suite)
class SuiteAdmin(OwnedAdmin):
    write_role = Role.REVIEWER
    list_display = ["name", "development", "held_out", "about"]
    list_before_template = "evals/evidence/suite_tools.html"

    def get_urls(self) -> list[Any]:
        page = self.page(self.import_page, role=Role.REVIEWER)
        return [path("import/", page, name="evals_suite_import"), *super().get_urls()]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Suite]:
        return Suite.objects.annotate(
            open_count=Count("cases", filter=Q(cases__held_out=False)),
            held_count=Count("cases", filter=Q(cases__held_out=True)),
        ).order_by("name")

    def development(self, suite: Any) -> str:
        return _cases_link(suite, suite.open_count, held_out=False)

    def held_out(self, suite: Any) -> str:
        return _cases_link(suite, suite.held_count, held_out=True)

    @admin.display(description="Description")
    def about(self, suite: Suite) -> str:
        return one_line(suite.description, 100)

    def save_model(self, request: Any, obj: Suite, form: Any, change: bool) -> None:
        request.namespace.lock()
        if Suite.objects.filter(name=obj.name).exclude(pk=obj.pk).exists():
            raise Refused(f"There is already a suite “{obj}”. Choose another name.")
        super().save_model(request, obj, form, change)

    def import_page(self, request: Request) -> HttpResponse:
        form = ImportForm(request.POST or None, request.FILES or None)
        if form.is_valid():
            file = form.cleaned_data.pop("file")
            try:
                summary = import_cases(
                    namespace=request.namespace,
                    data=file.read(MAX_BYTES + 1),
                    filename=file.name,
                    actor=actor_of(request),
                    **form.cleaned_data,
                )
            except Refused as refusal:
                form.add_error("file", str(refusal))
            else:
                messages.success(request, one_line(summary, 400))
                return redirect(self.url())
        return form_page(request, form, "Import cases", submit="Import", back=self.url(), opts=self.opts)


@admin.register(HeldOutUse)
class HeldOutUseAdmin(RecordAdmin):
    list_display = ["at", "actor", "suite", "purpose", "cases"]
    list_filter = ["suite"]
    list_select_related = ["suite"]
    intro = "Each look at a held-out case makes it less of a fair test. Replace those that a change was tuned on."

    def cases(self, use: HeldOutUse) -> str:
        return f"{len(use.keys)}: {one_line(', '.join(use.keys), 80)}"

    def detail(self, request: Request, use: HeldOutUse) -> HttpResponse:
        return self.render(request, "evals/evidence/use.html", title=str(use), original=use, use=use)
