"""What the inbox and the promotion page share: pages of 50, and giving the ticked queries a status."""

from collections.abc import Sequence
from typing import Any, ClassVar
from uuid import UUID

from django.contrib import messages
from django.core.paginator import Page, Paginator
from django.http import HttpResponse
from django.shortcuts import redirect

from evals.models import Query
from evals.queries.spec import Status
from sampling.review.deciding import move
from tenants.admin.base import OwnedAdmin, Request, actor_of
from tenants.errors import Refused
from tenants.roles import Role
from tenants.text import counted

OBJECTIONS_SHOWN = 3


class MovingAdmin(OwnedAdmin):
    write_role = Role.REVIEWER
    # A ticked query that someone has since moved elsewhere stays there.
    moves_from: ClassVar[Sequence[Status]]

    def paged(self, request: Request, rows: Any) -> Page[Any]:
        return Paginator(rows, self.list_per_page).get_page(request.GET.get("page"))

    def move_ticked(self, request: Request) -> HttpResponse:
        try:
            status, ids = Status(request.POST.get("status", "")), list(map(UUID, request.POST.getlist("query")))
        except ValueError:
            raise Refused("Tick some queries, then press one of the buttons below them.") from None
        queries = Query.objects.filter(pk__in=ids, status__in=self.moves_from)
        moved = move(namespace=request.namespace, queries=queries, status=status, actor=actor_of(request))
        if moved.count or not moved.objections:
            messages.success(request, f"Moved {counted(moved.count, 'query', 'queries')} to {status}.")
        if held := moved.objections:
            messages.warning(request, " ".join([f"{len(held)} stayed.", *held[:OBJECTIONS_SHOWN]]))
        return redirect(request.get_full_path())

    def has_add_permission(self, request: Any) -> bool:
        return False
