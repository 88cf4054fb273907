"""The list of stale queries, and the notice on each one's own page."""

from typing import Any

from django.contrib import admin, messages
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import path

from evals.models import Query
from knowledge.documents.changes import word_by_word
from sampling.models import StaleFact
from sampling.stale import settling
from tenants.admin.base import OwnedAdmin, Request, actor_of, has_role
from tenants.errors import Refused
from tenants.roles import Role


def panel(request: Request, query: Query) -> str:
    context = _cards(request, list(_open().filter(query=query)))
    return render_to_string("sampling/stale_cards.html", {**context, "on_query": True}, request)


def _open() -> QuerySet[StaleFact]:
    return StaleFact.open().select_related("query", "old__revision", "old__document", "new__revision")


def _cards(request: Request, flags: list[StaleFact]) -> dict[str, Any]:
    cards = [(flag, word_by_word(flag.old.text, flag.new.text) if flag.new else []) for flag in flags]
    return {"cards": cards, "may_settle": has_role(request, StaleFactAdmin.write_role)}


@admin.register(StaleFact)
class StaleFactAdmin(OwnedAdmin):
    write_role = Role.REVIEWER
    list_per_page = 20

    def get_urls(self) -> list[Any]:
        return [
            path("", self.page(self.listing, methods=["GET"]), name="sampling_stalefact_changelist"),
            path("<int:object_id>/settle/", self.page(self.settle, methods=["POST"]), name="sampling_stalefact_settle"),
        ]

    def listing(self, request: Request) -> HttpResponse:
        page = Paginator(_open(), self.list_per_page).get_page(request.GET.get("page"))
        context = _cards(request, list(page))
        return self.render(request, "sampling/stale.html", title="Stale queries", page=page, **context)

    def settle(self, request: Request, object_id: int) -> HttpResponse:
        flag, actor = self.row(request, object_id), actor_of(request)
        if "take" in request.POST:
            settling.take_new_value(flag=flag, shown=request.POST["take"], actor=actor)
            messages.success(request, f"“{flag.query}” now expects “{flag.new_fact}”.")
        elif "retire" in request.POST:
            settling.retire(flag=flag, actor=actor)
            messages.success(request, f"Retired “{flag.query}”.")
        elif "dismiss" in request.POST:
            settling.dismiss(flag=flag, actor=actor)
            messages.success(request, f"“{flag.query}” stays as it is.")
        else:
            raise Refused("Choose what to do with the query.")
        if "on_query" in request.POST:
            return redirect("admin:evals_query_change", flag.query_id)
        return redirect(self.url())
