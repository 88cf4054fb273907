"""The promotion candidates."""

from typing import Any

from django.contrib import admin
from django.http import HttpResponse
from django.urls import path

from evals.models import Query
from evals.queries.spec import Status
from evals.rules.terms import PASSES_TO_PROMOTE
from sampling.admin.moving import MovingAdmin
from sampling.models import Promotion
from sampling.review.promotion import ready, records
from tenants.admin.base import Request


@admin.register(Promotion)
class PromotionAdmin(MovingAdmin):
    moves_from = [Status.TRIAL, Status.APPROVED]

    def get_urls(self) -> list[Any]:
        return [path("", self.page(self.candidates), name="sampling_promotion_changelist")]

    def candidates(self, request: Request) -> HttpResponse:
        if request.method == "POST":
            return self.move_ticked(request)
        tabs = {
            "ready": ("Ready", ready()),
            "trial": ("All on trial", Query.objects.filter(status=Status.TRIAL)),
            "approved": ("Approved", Query.objects.filter(status=Status.APPROVED)),
        }
        show = request.GET["show"] if request.GET.get("show") in tabs else "ready"
        page = self.paged(request, tabs[show][1].order_by("-streak", "created_at", "pk"))
        return self.render(
            request,
            "sampling/promotion.html",
            title="Promotion",
            tabs=[(name, label, queries.count()) for name, (label, queries) in tabs.items()],
            show=show,
            page=page,
            records=records(list(page)),
            needed=PASSES_TO_PROMOTE,
            editable=self.has_write_permission(request),
        )
