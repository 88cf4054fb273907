"""A suite's cases: their list, and the page that edits one."""

from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import HttpResponse
from django.shortcuts import redirect

from evals.admin.evidence.case_form import CaseForm
from evals.admin.records import FilteredAdmin
from evals.evidence.held_out import log_use
from evals.evidence.suites import save_case
from evals.models.evidence import EvidenceCase
from tenants.admin.base import Request, actor_of, form_page
from tenants.errors import Refused
from tenants.roles import Role
from tenants.text import one_line


@admin.register(EvidenceCase)
class CaseAdmin(FilteredAdmin):
    write_role = Role.REVIEWER
    intro = "A case holds source records, the references that a draft must cite, and a rubric for its reviewer."
    add_label = "Add a case"
    list_display = ["key", "suite", "split", "rubric"]
    list_filter = ["suite", "held_out", "retired"]
    list_select_related = ["suite"]
    # Not the content, or a search could read held-out cases without being logged.
    search_fields = ["key"]

    def split(self, case: EvidenceCase) -> str:
        return ("Held out" if case.held_out else "Development") + ", retired" * case.retired

    def rubric(self, case: EvidenceCase) -> str:
        return "" if case.held_out else one_line(case.content["rubric"], 120)

    def changeform_view(self, request: Any, object_id: str | None = None, *args: Any, **kwargs: Any) -> HttpResponse:
        case = self.row(request, object_id) if object_id else None
        may_write = self.has_write_permission(request)
        if not may_write and (request.method == "POST" or not case or case.held_out):
            raise PermissionDenied
        form = CaseForm(
            request.POST or None, case=case, initial={"suite": request.GET.get("suite")}, more="more" in request.POST
        )
        if form.is_valid() and (done := self._save(request, form, is_new=not case)):
            return done
        if case:
            log_use([case], actor=actor_of(request), purpose="Opened")
        return form_page(
            request,
            form,
            f"Case {case}" if case else "Add a case",
            back=self.url(),
            template="evals/evidence/case.html",
            opts=self.opts,
            original=case,
            may_write=may_write,
        )

    def _save(self, request: Request, form: CaseForm, *, is_new: bool) -> HttpResponse | None:
        given = {name: form.cleaned_data[name] for name in ("suite", "key", "retired")}
        try:
            case = save_case(spec=form.spec, is_new=is_new, actor=actor_of(request), **given)
        except Refused as refusal:
            form.add_error("key", str(refusal))
            return None
        messages.success(request, f"Saved case “{case}”.")
        return redirect(f"{self.url()}?suite__id__exact={case.suite_id}")
