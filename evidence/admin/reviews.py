"""The review queue. Its pages never touch a trial or a comparison, so they can't tell a draft's side."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from core.errors import Refused
from evidence import reviews
from evidence.admin.forms import VerdictForm
from evidence.drafts import findings_of
from evidence.models import Draft
from evidence.reviews import marked
from evidence.suites import log_use
from tenants.admin.base import actor_of, form_page
from tenants.admin.read_only import ReadOnlyAdmin
from tenants.middleware import Request
from tenants.roles import Role


class VerdictFilter(admin.SimpleListFilter):
    title = "verdict"
    parameter_name = "show"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("decided", "Passed or failed")]

    def choices(self, changelist: Any) -> Any:
        default, *others = super().choices(changelist)
        return [{**default, "display": "Waiting"}, *others]

    def queryset(self, request: HttpRequest, drafts: QuerySet[Any]) -> QuerySet[Any]:
        return drafts.filter(verdict__in=["pass", "fail"]) if self.value() else drafts.filter(reviews.UNDECIDED)


@admin.register(Draft)
class DraftAdmin(ReadOnlyAdmin):
    view_role = Role.REVIEWER
    list_display = ["name", "case_key", "suite", "verdict_label"]
    list_filter = [VerdictFilter]
    list_before_template = "evidence/queue_tools.html"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Draft]:
        return reviews.reviewable().select_related("case__suite").defer("case__content")

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return super().changelist_view(request, {"title": "Review queue", "first": reviews.queue().first()})

    @admin.display(description="Draft")
    def name(self, draft: Draft) -> str:
        return str(draft)

    @admin.display(description="Case")
    def case_key(self, draft: Draft) -> str:
        return draft.case.key + " (held out)" * draft.case.held_out

    def suite(self, draft: Draft) -> str:
        return draft.case.suite.name

    @admin.display(description="Verdict")
    def verdict_label(self, draft: Any) -> str:
        return (draft.verdict or "none yet").replace("_", " ").capitalize()

    def change_view(self, request: Any, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        draft = self.row(request, object_id)
        digests = {"sha256": draft.sha256, "criteria_sha256": draft.criteria_sha256}
        form = VerdictForm(request.POST or None, initial=digests)
        if form.is_valid() and (done := self._give(request, draft, form)):
            return done
        log_use([draft.case], actor=actor_of(request), purpose="Opened for review")
        case, findings = draft.case.spec, findings_of(draft)
        records = [
            (record.id, marked(record.text, [quote for cited, quote in findings.references if cited == record.id]))
            for record in case.records
        ]
        return form_page(
            request,
            form,
            str(draft),
            template="evidence/review.html",
            opts=self.opts,
            original=draft,
            draft=draft,
            case=case,
            records=records,
            findings=findings,
            history=reviews.history(draft)[:20],
            waiting=reviews.queue().count(),
        )

    def _give(self, request: Request, draft: Draft, form: VerdictForm) -> HttpResponse | None:
        given = form.cleaned_data
        read = (given["sha256"], given["criteria_sha256"])
        try:
            reviews.review(
                draft=draft, verdict=given["verdict"], reason=given["reason"], read=read, reviewer=actor_of(request)
            )
        except Refused as refusal:
            form.add_error(None, str(refusal))
            return None
        # It names the draft, since it is shown above the next one.
        messages.success(request, f"{draft}: your verdict, {given['verdict'].replace('_', ' ')}, is recorded.")
        following = reviews.queue().filter(verdict=None).first()  # type: ignore[misc]
        return redirect(self.url("change", following.pk) if following else self.url())
