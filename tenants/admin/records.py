"""The pages that only tell: the audit trail, and token use."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.utils.formats import date_format
from django.utils.html import format_html

from tenants.admin.lists import AccessList
from tenants.models import AuditEvent, TokenUse
from tenants.tokens import used_this_month


class Record(AccessList):
    def has_write_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class AuditEventAdmin(Record):
    intro = "Who decided what, newest first. Times are UTC. Nothing here can be edited."
    list_display = ["when", "actor", "what", "details"]
    list_filter = ["action", "actor", "at"]
    search_fields = ["summary", "actor"]

    @admin.display(ordering="at")
    def when(self, event: AuditEvent) -> str:
        return format_html('<span class="whitespace-nowrap">{}</span>', date_format(event.at, "j M Y, H:i:s"))

    @admin.display(description="action", ordering="action")
    def what(self, event: AuditEvent) -> str:
        return format_html('<span class="pl-badge">{}</span>', event.action.replace("_", " ").replace(".", " "))

    def details(self, event: AuditEvent) -> str:
        return format_html('<span class="pl-text">{}</span>', event.summary)


class TokenUseAdmin(Record):
    list_display = ["period", "purpose", "model", "calls", "amount"]

    @admin.display(description="month", ordering="month")
    def period(self, use: TokenUse) -> str:
        return f"{use.month:%B %Y}"

    @admin.display(description="tokens", ordering="tokens")
    def amount(self, use: TokenUse) -> str:
        return f"{use.tokens:,}"

    def changelist_view(self, request: Any, extra_context: Any = None) -> HttpResponse:
        cap = request.namespace.monthly_token_cap
        limit = "There is no cap; a superuser can set one." if cap is None else f"The cap is {cap:,}."
        intro = f"The chat model has used {used_this_month():,} tokens for this namespace this month. {limit}"
        return super().changelist_view(request, {"intro": intro})
