"""Every thumbs-down, also those for queries that have left the inbox."""

from typing import Any

from django.contrib import admin
from django.db.models import OuterRef, Q, Subquery
from django.http import HttpResponse
from django.urls import path

from evals.admin.records import paged
from evals.models import Query
from sampling.feedback.grouping import reports
from sampling.models import Feedback
from tenants.admin.base import OwnedAdmin, Request
from tenants.roles import Role
from tenants.text import storable


@admin.register(Feedback)
class FeedbackAdmin(OwnedAdmin):
    write_role = Role.REVIEWER

    def get_urls(self) -> list[Any]:
        return [path("", self.page(self.listing, methods=["GET"]), name="sampling_feedback_changelist")]

    def listing(self, request: Request) -> HttpResponse:
        lead = Query.objects.filter(pk=OuterRef("counts_for"))
        rows = reports().annotate(lead=Subquery(lead.values("text")), status=Subquery(lead.values("status")))
        if words := storable(request.GET.get("q", "").strip()):
            rows = rows.filter(Q(question__icontains=words) | Q(comment__icontains=words) | Q(lead__icontains=words))
        return self.render(
            request,
            "sampling/feedback.html",
            title="Feedback",
            page=paged(request, rows),
            words=words,
            ups=Feedback.objects.filter(query=None).count(),
            editable=self.has_write_permission(request),
        )

    def has_add_permission(self, request: Any) -> bool:
        return False
