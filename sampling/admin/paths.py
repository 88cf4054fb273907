"""Adds to a diagnostic template's page the action that makes queries from its paths."""

from typing import Any

from django.contrib import admin, messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse

from knowledge.admin.diagnostics import TemplateAdmin
from knowledge.models import DiagnosticTemplate
from sampling.paths import sample_template
from tenants.admin.base import Request

# `knowledge` stands below this app, and can't call it.
admin.site.unregister(DiagnosticTemplate)


@admin.register(DiagnosticTemplate)
class SamplingTemplateAdmin(TemplateAdmin):
    def get_urls(self) -> list[Any]:
        view = self.page(self.sample, methods=["POST"])
        return [path("<int:object_id>/sample/", view, name="knowledge_diagnostictemplate_sample"), *super().get_urls()]

    def sample(self, request: Request, object_id: int) -> HttpResponse:
        messages.success(request, str(sample_template(self.row(request, object_id))))
        return redirect(f"{reverse('admin:evals_query_changelist')}?type=diagnostic")
