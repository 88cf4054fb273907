"""The page for a namespace's run rules."""

from typing import Any

from django.contrib import admin, messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path
from pydantic import ValidationError

from evals.admin.forms.rules import RulesForm
from evals.models import RunRules
from evals.rules.terms import Rules
from evals.runs.rules import save_rules
from tenants.admin.base import OwnedAdmin, Request, actor_of, form_page


@admin.register(RunRules)
class RunRulesAdmin(OwnedAdmin):
    """A namespace has one set, so the form stands where the list would."""

    def get_urls(self) -> list[Any]:
        return [path("", self.page(self.edit), name="evals_runrules_changelist")]

    def edit(self, request: Request) -> HttpResponse:
        form = RulesForm(request.POST if request.method == "POST" else None, stored=dict(RunRules.current()))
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
