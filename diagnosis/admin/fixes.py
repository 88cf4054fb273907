"""Fixes: their list, and the page on which a person reviews, applies and rolls back one."""

from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin, messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.utils.html import format_html

from core.errors import Refused
from core.text import one_line
from diagnosis.fixes.actions import action_of
from diagnosis.fixes.actions.base import Action
from diagnosis.fixes.approvals import reject_fix, reopen_fix, sign_fix
from diagnosis.fixes.edits import awaits_dry_run, edited_action
from diagnosis.fixes.handover import is_handed_over
from diagnosis.fixes.life_cycle import diff_of, digest_of, has_lapsed, instruction_of
from diagnosis.fixes.tasks import APPLY, CONFIRM, EDIT, ROLL_BACK, latest_step, request_step
from diagnosis.fixes.worker import cancel_proposing, request_verification
from diagnosis.models import Fix, Proposal, Verification
from diagnosis.models.fixes import OPEN, FixStatus
from evals.models import Query, Result
from evals.templatetags.verdicts import badge, label
from jobs.admin import task_note
from tenants.admin.base import actor_of, form_page
from tenants.admin.edits import merged_form
from tenants.admin.read_only import LISTED, ReadOnlyAdmin, powers
from tenants.middleware import Request
from tenants.models import AuditEvent
from tenants.roles import Role

TONES = {"pending_review": "warn", "approved": "info", "applied": "info", "verified": "good", "rolled_back": "bad"}
VERDICT_TONES = {"mended": "good", "unmended": "warn", "undecided": "warn", "regressed": "bad"}


class LinesField(forms.CharField):
    widget = forms.Textarea(attrs={"rows": 4})

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, tuple) else value

    def clean(self, value: Any) -> list[str]:
        return [line.strip() for line in super().clean(value).splitlines() if line.strip()]


class FixForm(forms.Form):
    """Built from the action's editable fields. It only parses the values; the action validates them."""

    def __init__(self, data: Any, action: Action) -> None:
        super().__init__(data, initial=dict(action))
        self.fields = {name: _field(getattr(action, name)) for name in action.EDITABLE}


@admin.register(Fix)
class FixAdmin(ReadOnlyAdmin):
    write_role = Role.ADMIN
    list_display = ["what", "status_badge", "kind", "queries", "dry_run", "name"]
    list_filter = ["status", "root_cause"]
    list_before_template = "diagnosis/fixes/list_tools.html"
    search_fields = ["fix_id", "description"]

    def get_urls(self) -> list[Any]:
        steps = (self.approve, self.reject, self.reopen, self.apply, self.verify, self.roll_back)
        posts = [self.route(f"<int:object_id>/{step.__name__}/", step, methods=["POST"]) for step in steps]
        posts.append(self.route("cancel/", self.cancel, methods=["POST"]))
        return [*posts, self.route("<int:object_id>/edit/", self.edit, role=Role.ADMIN), *super().get_urls()]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        proposal = Proposal.objects.order_by("-run__created_at").first()
        context = {"title": "Fixes", "proposal": proposal, "listed": f":{LISTED}", **powers(request)}
        return super().changelist_view(request, context)

    def cancel(self, request: Request) -> HttpResponse:
        cancel_proposing(namespace=request.namespace, actor=actor_of(request))
        return redirect(self.url())

    @admin.display(description="Fix")
    def what(self, fix: Fix) -> str:
        return one_line(fix.description, 120)

    @admin.display(description="Status")
    def status_badge(self, fix: Fix) -> str:
        return _status_badge(fix)

    @admin.display(description="Action")
    def kind(self, fix: Fix) -> str:
        return label(fix.proposed_action)

    def queries(self, fix: Fix) -> int:
        return len(fix.query_ids)

    def dry_run(self, fix: Fix) -> str:
        return fix.dry_run.summary if fix.dry_run else "not tried"

    @admin.display(description="Id")
    def name(self, fix: Fix) -> str:
        return format_html('<span class="ev-nowrap">{}</span>', fix.fix_id)

    def detail(self, request: Request, fix: Fix) -> HttpResponse:
        is_applied = fix.status == FixStatus.APPLIED or (fix.status == FixStatus.APPROVED and is_handed_over(fix))
        failures, step = fix.failures, latest_step(fix)
        events = AuditEvent.objects.filter(action__startswith="fix.", summary__startswith=f"{fix}: ")
        return self.render(
            request,
            "diagnosis/fixes/detail.html",
            title=str(fix),
            original=fix,
            fix=fix,
            step_note=task_note(request, step),
            is_busy=step and step.state == step.State.WAITING,
            action=action_of(fix),
            digest=digest_of(fix),
            instruction=instruction_of(fix),
            status_badge=_status_badge(fix),
            tone=VERDICT_TONES.get(fix.verdict, "") if fix.status != FixStatus.ROLLED_BACK else "bad",
            is_open=fix.status in OPEN,
            is_handed_over=is_handed_over(fix),
            is_being_tried=awaits_dry_run(fix) and Proposal.objects.filter(state=Proposal.State.WAITING).exists(),
            has_lapsed=has_lapsed(fix),
            changes=diff_of(fix),
            failures=failures[:LISTED],
            verification=Verification.objects.filter(state="waiting").first() if is_applied else None,
            events=[
                (event, event.action.removeprefix("fix."), event.summary.partition(": ")[2])
                for event in events[:LISTED]
            ],
        )

    def _back(self, request: Request, fix: Fix, message: str) -> HttpResponse:
        messages.success(request, message)
        return redirect(self.url("change", fix.pk))

    def _hand_to_worker(self, request: Request, kind: str, fix: Fix, **arguments: Any) -> HttpResponse:
        request_step(kind, fix=fix, actor=actor_of(request), **arguments)
        return redirect(self.url("change", fix.pk))

    def approve(self, request: Request, object_id: int) -> HttpResponse:
        fix = self.row(request, object_id)
        with transaction.atomic():
            sign_fix(fix=fix, actor=actor_of(request), seen=request.POST.get("digest", ""))
            return self._hand_to_worker(request, CONFIRM, fix)

    def reject(self, request: Request, object_id: int) -> HttpResponse:
        fix = self.row(request, object_id)
        reject_fix(fix=fix, actor=actor_of(request), reason=request.POST.get("reason", ""))
        return self._back(request, fix, "Rejected. It won't be proposed again.")

    def reopen(self, request: Request, object_id: int) -> HttpResponse:
        reopen_fix(fix=(fix := self.row(request, object_id)), actor=actor_of(request))
        return self._back(request, fix, "It awaits review again.")

    def apply(self, request: Request, object_id: int) -> HttpResponse:
        return self._hand_to_worker(request, APPLY, self.row(request, object_id))

    def verify(self, request: Request, object_id: int) -> HttpResponse:
        fix = self.row(request, object_id)
        request_verification(namespace=request.namespace, actor=actor_of(request))
        return self._back(request, fix, "A run is queued.")

    def roll_back(self, request: Request, object_id: int) -> HttpResponse:
        return self._hand_to_worker(request, ROLL_BACK, self.row(request, object_id))

    def edit(self, request: Request, object_id: int) -> HttpResponse:
        fix = self.row(request, object_id)
        # What was typed is not lost when its dry run refuses it.
        step = latest_step(fix)
        refused = step.arguments["changes"] if step and step.kind == EDIT and step.state == step.State.FAILED else {}
        if (form := merged_form(request, lambda data: FixForm(data, edited_action(fix, refused)))).is_valid():
            try:
                details = edited_action(fix, form.cleaned_data).details
                changes = {name: details.get(name) for name in form.cleaned_data}
                return self._hand_to_worker(request, EDIT, fix, changes=changes)
            except Refused as refusal:
                form.add_error(None, f"Not saved. {refusal}")
        intro = "An edited fix is checked and tried as a proposed one is, and needs a new approval."
        back = self.url("change", fix.pk)
        return form_page(request, form, f"Edit {fix}", intro=intro, submit="Try and save", back=back, opts=self.opts)


def result_panel(request: Request, result: Result) -> str:
    return _panel(request, result.query_id)


def query_panel(request: Request, query: Query) -> str:
    return _panel(request, query.pk)


def _panel(request: Request, query_id: UUID) -> str:
    fixes = Fix.objects.filter(failed__contains=[{"query_id": str(query_id)}])[:5]
    rows = [(fix, _status_badge(fix)) for fix in fixes]
    return render_to_string("diagnosis/fixes/result.html", {"rows": rows}, request) if rows else ""


def _field(value: Any) -> forms.Field:
    match value:
        case bool():
            return forms.BooleanField(required=False)
        case int():
            return forms.IntegerField(required=False)
        case str():
            return forms.CharField(required=False)
        case tuple():
            return LinesField(required=False, help_text="One to a line.")
    return forms.FloatField(required=False)


def _status_badge(fix: Fix) -> str:
    return badge(fix.status, TONES.get(fix.status, ""))
