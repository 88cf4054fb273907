"""The Traffic page, and the page of one topic."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from django.contrib import admin, messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from sampling.inbox import Sighting
from sampling.models import Topic
from sampling.screening.cards import make_card
from sampling.screening.overview import overview
from sampling.screening.topics import turns_of
from sampling.screening.totals import DayTotal
from sampling.screening.worker import budget_of
from tenants.admin.base import OwnedAdmin, actor_of
from tenants.admin.read_only import paged
from tenants.middleware import Request
from tenants.roles import Role


@admin.register(Topic)
class TrafficAdmin(OwnedAdmin):
    write_role = Role.REVIEWER
    # `planara_eval.admin` sets these, since the charts belong to the dashboard. Each returns safe HTML.
    panels: ClassVar[Sequence[Callable[[Request, Sequence[DayTotal]], str]]] = ()

    def get_urls(self) -> list[Any]:
        return [
            self.route("", self.traffic, "changelist", methods=["GET"]),
            self.route("<int:object_id>/", self.topic, "change", methods=["GET"]),
            self.route("<int:object_id>/query/", self.new_query, methods=["POST"]),
        ]

    def traffic(self, request: Request) -> HttpResponse:
        shown = overview()
        return self.render(
            request,
            "sampling/traffic.html",
            title="Traffic",
            traffic=shown,
            panels=[panel(request, shown.days) for panel in self.panels if shown.days],
            budget=budget_of(request.namespace),
            editable=self.has_write_permission(request),
        )

    def topic(self, request: Request, object_id: int) -> HttpResponse:
        topic = self.row(request, object_id)
        page = paged(request, turns_of(topic).defer("sources", "history").order_by("-flag", "-pk"))
        return self.render(
            request,
            "sampling/topic.html",
            title=str(topic),
            topic=topic,
            page=page,
            sightings=list(map(Sighting, page)),
            editable=self.has_write_permission(request),
        )

    def new_query(self, request: Request, object_id: int) -> HttpResponse:
        query = make_card(topic=self.row(request, object_id), actor=actor_of(request))
        if query.status != "pending":
            messages.info(request, f"“{query}” already asks this. Its status is {query.status}.")
            return redirect("admin:evals_query_change", query.pk)
        messages.success(request, f"“{query}” is in the inbox.")
        return redirect(reverse("admin:sampling_inbox_changelist", query={"first": str(query.pk)}))

    def has_add_permission(self, request: Any) -> bool:
        return False
