"""Alerts: the queries that each holds, who was told, and who took it on."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import CharField, Count, OuterRef, QuerySet, Subquery, Value
from django.db.models.functions import Concat
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.formats import date_format

from core.text import one_line
from evals import results as listing
from evals.alerts import acknowledge_alert, resolve_alert
from evals.models import Alert, Result
from evals.notifications import subject_of
from evals.reviews import to_review
from evals.templatetags.verdicts import badge
from integrations.models import Channel, Delivery
from tenants.admin.base import actor_of
from tenants.admin.read_only import LISTED, ReadOnlyAdmin, paged, powers
from tenants.middleware import Request


class StatusFilter(admin.SimpleListFilter):
    title = parameter_name = "status"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("open", "Open or acknowledged"), ("resolved", "Resolved")]

    def queryset(self, request: HttpRequest, alerts: QuerySet[Alert]) -> QuerySet[Alert]:
        return alerts.filter(resolved_at__isnull=self.value() == "open") if self.value() else alerts


@admin.register(Alert)
class AlertAdmin(ReadOnlyAdmin):
    list_display = ["kind", "status_badge", "level", "what", "opened", "undelivered"]
    list_filter = [StatusFilter, "type", "severity"]
    list_before_template = "evals/alerts/list_tools.html"
    # Descending puts nulls first, and so the open ones.
    ordering = ["-resolved_at", "-id"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Alert]:
        subject = Concat(Value("alert:"), OuterRef("pk"), output_field=CharField())
        stuck = (
            Delivery.objects.filter(subject=subject)
            .exclude(error="")
            .exclude(state=Delivery.State.DONE)
            .order_by()
            .values("subject")
        )
        return super().get_queryset(request).annotate(stuck=Subquery(stuck.annotate(n=Count("pk")).values("n")))

    def get_urls(self) -> list[Any]:
        return [
            self.route("<int:object_id>/acknowledge/", self.acknowledge, methods=["POST"]),
            self.route("<int:object_id>/resolve/", self.resolve, methods=["POST"]),
            *super().get_urls(),
        ]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        has_channel = Channel.objects.filter(enabled=True).exists()
        return super().changelist_view(request, {"title": "Alerts", "has_channel": has_channel, **powers(request)})

    @admin.display(description="Alert")
    def kind(self, alert: Alert) -> str:
        return alert.get_type_display()

    @admin.display(description="Status")
    def status_badge(self, alert: Alert) -> str:
        return badge(alert.status)

    @admin.display(description="Severity")
    def level(self, alert: Alert) -> str:
        return alert.get_severity_display()

    @admin.display(description="What happened")
    def what(self, alert: Alert) -> str:
        return one_line(alert.message, 70)

    def opened(self, alert: Alert) -> str:
        return date_format(alert.opened_at, "DATETIME_FORMAT")

    @admin.display(description="Deliveries")
    def undelivered(self, alert: Any) -> str:
        return badge(f"{alert.stuck} not delivered", "bad") if alert.stuck else ""

    def detail(self, request: Request, alert: Alert) -> HttpResponse:
        events = list(alert.events.order_by("-pk")[:LISTED])
        # A resolved alert may hold no query any more, but its page still says which ones it was about.
        about = alert.query_ids or [query_id for event in events for query_id in event.joined]
        results = Result.objects.filter(run=alert.run_id, query__in=about).exclude(outcome="")
        page = paged(request, results.values_list("pk", flat=True))
        deliveries = Delivery.objects.filter(subject=subject_of(alert)).select_related("channel")
        return self.render(
            request,
            "evals/alerts/detail.html",
            title=str(alert),
            original=alert,
            alert=alert,
            events=events,
            page=page,
            rows=listing.rows(list(page)),
            chosen=listing.ResultSelection.read({"show": alert.type}),
            first_unsure=to_review(alert.run).filter(query__in=alert.query_ids).values_list("pk", flat=True).first(),
            deliveries=list(deliveries.defer("payload", "channel__sealed")[:LISTED]),
        )

    def acknowledge(self, request: Request, object_id: int) -> HttpResponse:
        acknowledge_alert(alert=self.row(request, object_id), actor=actor_of(request))
        messages.success(request, "Acknowledged. The alert stays open until its queries pass again.")
        return redirect(self.url("change", object_id))

    def resolve(self, request: Request, object_id: int) -> HttpResponse:
        resolve_alert(alert=self.row(request, object_id), actor=actor_of(request), note=request.POST.get("note", ""))
        messages.success(request, "Resolved. The next run opens a new alert if the trouble is still there.")
        return redirect(self.url("change", object_id))
