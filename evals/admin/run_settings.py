"""The pages for a namespace's run rules and its schedule."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect
from django.utils import timezone
from pydantic import ValidationError

from evals.admin.schema_form import FormSection, SchemaForm
from evals.domain.outcomes import Rules
from evals.models import Night, RunRules, Schedule
from evals.runs.requests import save_rules
from evals.schedules import ScheduleSettings, is_overdue, save_schedule, schedule_of, zones
from integrations.channels.base import checked_url
from tenants.admin.base import OwnedAdmin, actor_of, form_page
from tenants.admin.edits import merged_form, one_at_a_time
from tenants.middleware import Request

RECENT_NIGHTS = 14


class RulesForm(SchemaForm):
    schema = Rules
    layout = (
        FormSection(
            "How often a golden query is asked",
            {
                "lock_answers": ("Answers at a lock", ""),
                "min_attempts": ("Fewest misses", ""),
                "max_attempts": ("Most answers a night", ""),
            },
        ),
        FormSection(
            "When to alert",
            {"confidence_drop": ("Fall in a query's confidence", ""), "pass_rate_drop": ("Fall in the pass rate", "")},
        ),
    )


@admin.register(RunRules)
class RunRulesAdmin(OwnedAdmin):
    """A namespace has one set of rules, so its form takes the place of a list."""

    def get_urls(self) -> list[Any]:
        return [self.route("", self.edit, "changelist")]

    @one_at_a_time
    def edit(self, request: Request) -> HttpResponse:
        stored = dict(RunRules.current())
        form = merged_form(request, lambda data: RulesForm(data, stored=stored))
        if form.is_valid():
            try:
                rules = Rules.model_validate(form.values())
            except ValidationError as error:
                form.add_errors(error)
            else:
                save_rules(namespace=request.namespace, rules=rules, actor=actor_of(request))
                messages.success(request, "Saved. The rules apply from the next run.")
                return redirect(self.url())
        return form_page(
            request,
            form,
            "Run rules",
            intro="The defaults suit most assistants. Empty a box to go back to its default.",
            template="evals/forms/sections.html",
            editable=self.has_write_permission(request),
        )


class ScheduleForm(forms.Form):
    enabled = forms.BooleanField(label="Run every night", required=False)
    time = forms.TimeField(widget=forms.TimeInput({"type": "time"}, format="%H:%M"))
    zone = forms.ChoiceField(label="Time zone", choices=lambda: [(zone, zone) for zone in zones()])
    heartbeat_url = forms.CharField(
        label="Heartbeat URL",
        required=False,
        max_length=2000,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="Optional. It is fetched after each nightly run, so that a monitor such as Healthchecks.io can tell "
        "you when the workers are down.",
    )

    def __init__(self, data: QueryDict | None, *, schedule: Schedule, editable: bool) -> None:
        super().__init__(data, initial=forms.model_to_dict(schedule), label_suffix="")
        if schedule.sealed_heartbeat_url:
            self.fields["heartbeat_url"].widget.attrs["placeholder"] = "Stored. Leave empty to keep it."
            self.fields["remove_heartbeat"] = forms.BooleanField(label="Remove the heartbeat URL", required=False)
        for field in self.fields.values():
            field.disabled = not editable

    def clean_heartbeat_url(self) -> str:
        try:
            return (url := self.cleaned_data["heartbeat_url"]) and checked_url(url)
        except ValueError as error:
            raise forms.ValidationError(f"It {error}") from None

    def settings(self) -> ScheduleSettings:
        values = dict(self.cleaned_data)
        if not (values.pop("remove_heartbeat", False) or values["heartbeat_url"]):
            del values["heartbeat_url"]
        return ScheduleSettings.model_validate(values)


@admin.register(Schedule)
class ScheduleAdmin(OwnedAdmin):
    """A namespace has one schedule, so its form takes the place of a list."""

    def get_urls(self) -> list[Any]:
        return [self.route("", self.edit, "changelist")]

    @one_at_a_time
    def edit(self, request: Request) -> HttpResponse:
        schedule, editable = schedule_of(request.namespace), self.has_write_permission(request)
        form = merged_form(request, lambda data: ScheduleForm(data, schedule=schedule, editable=editable))
        if form.is_valid():
            saved = save_schedule(namespace=request.namespace, settings=form.settings(), actor=actor_of(request))
            messages.success(request, f"Saved. {saved}.")
            return redirect(self.url())
        return form_page(
            request,
            form,
            "Schedule",
            template="evals/schedule.html",
            schedule=schedule,
            editable=editable,
            overdue=is_overdue(schedule, timezone.now()),
            nights=list(Night.objects.select_related("run").defer("run__revision_ids")[:RECENT_NIGHTS]),
        )
