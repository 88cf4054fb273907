"""The pages for the inbox, promotion and feedback."""

from collections.abc import Sequence
from typing import Any, ClassVar
from uuid import UUID

from django import forms
from django.contrib import admin, messages
from django.core.paginator import Page, Paginator
from django.db.models import OuterRef, Q, Subquery
from django.http import HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import path
from pydantic import ValidationError

from core.database import choices
from core.errors import Refused, explain
from core.text import counted, storable
from evals.admin.query_forms import ListLines
from evals.admin.schema_form import Prose
from evals.domain.outcomes import PASSES_TO_PROMOTE
from evals.domain.spec import QuerySpec, Status
from evals.models import Query
from evals.queries.store import edit_query
from sampling import inbox
from sampling.models import Feedback, Inbox, Promotion
from sampling.paraphrases import join, reports, ungroup
from tenants.admin.base import OwnedAdmin, actor_of
from tenants.admin.read_only import paged
from tenants.middleware import Request
from tenants.roles import Role

OBJECTIONS_SHOWN = 3

ORIGINS = {"manual": "Written here", "import": "Imported", "generated": "Generated elsewhere"}


class CardForm(forms.Form):
    # The version that the card was drawn from.
    version = forms.IntegerField()
    status = forms.ChoiceField(choices=choices(Status), required=False)
    query = Prose(required=True, error_messages={"required": "Write the question."})
    expected_facts = ListLines("expected_facts")
    forbidden_facts = ListLines("forbidden_facts")

    def __init__(self, data: Any = None, *, query: Query) -> None:
        self.stored = query.spec
        boxes = {name: field for name, field in self.base_fields.items() if isinstance(field, Prose | ListLines)}
        initial = {name: field.write(getattr(self.stored, name)) for name, field in boxes.items()}
        super().__init__(data, initial={**initial, "version": query.version})

    def spec(self) -> QuerySpec:
        if not self.is_valid():
            raise Refused(" ".join(str(error) for errors in self.errors.values() for error in errors))
        changes = {name: value for name, value in self.cleaned_data.items() if name != "version"}
        try:
            return self.stored.changed(**changes | {"status": changes["status"] or None})
        except ValidationError as error:
            raise Refused(explain(error)) from None


class MovingAdmin(OwnedAdmin):
    """The base of the inbox and promotion pages, which give the ticked queries a new status."""

    write_role = Role.REVIEWER
    # Only queries that still have one of these statuses are moved.
    moves_from: ClassVar[Sequence[Status]]

    def paged(self, request: Request, rows: Any) -> Page[Any]:
        return Paginator(rows, self.list_per_page).get_page(request.GET.get("page"))

    def move_ticked(self, request: Request) -> HttpResponse:
        try:
            status, ids = Status(request.POST.get("status", "")), list(map(UUID, request.POST.getlist("query")))
        except ValueError:
            raise Refused("Tick some queries, then press one of the buttons below them.") from None
        queries = Query.objects.filter(pk__in=ids, status__in=self.moves_from)
        moved = inbox.move(namespace=request.namespace, queries=queries, status=status, actor=actor_of(request))
        if moved.count or not moved.objections:
            messages.success(request, f"Moved {counted(moved.count, 'query', 'queries')} to {status}.")
        if held := moved.objections:
            messages.warning(request, " ".join([f"{len(held)} stayed.", *held[:OBJECTIONS_SHOWN]]))
        return redirect(request.get_full_path())

    def has_add_permission(self, request: Any) -> bool:
        return False


@admin.register(Inbox)
class InboxAdmin(MovingAdmin):
    moves_from = [Status.PENDING]

    def get_urls(self) -> list[Any]:
        return [
            path("", self.page(self.inbox), name="sampling_inbox_changelist"),
            path("<uuid:object_id>/save/", self.page(self.save, methods=["POST"]), name="sampling_inbox_save"),
            path("<uuid:object_id>/ungroup/", self.page(self.ungroup, methods=["POST"]), name="sampling_inbox_ungroup"),
        ]

    def inbox(self, request: Request) -> HttpResponse:
        if request.method == "POST":
            return self._join_ticked(request) if "join" in request.POST else self.move_ticked(request)
        origins = {origin: (ORIGINS.get(origin, f"From {origin}"), count) for origin, count in inbox.origins()}
        origin = request.GET.get("origin", "") if request.GET.get("origin") in origins else ""
        first = request.GET.get("first")
        page = self.paged(request, sorted(inbox.waiting(origin), key=lambda pk: str(pk) != first))
        return self.render(
            request,
            "sampling/inbox.html",
            title="Inbox",
            page=page,
            cards=[(card, CardForm(query=card.query)) for card in inbox.cards(list(page))],
            tested=inbox.tested_and_reported() if page.number == 1 else [],
            origins=origins,
            origin=origin,
            total=sum(count for _, count in origins.values()),
            editable=self.has_write_permission(request),
        )

    def _join_ticked(self, request: Request) -> HttpResponse:
        ticked = set(request.POST.getlist("query"))
        ids = [pk for pk in inbox.waiting() if str(pk) in ticked]
        queries = sorted(Query.objects.filter(pk__in=ids), key=lambda query: ids.index(query.pk))
        lead = join(namespace=request.namespace, queries=queries, actor=actor_of(request))
        messages.success(request, f"Joined {len(queries)} cards as “{lead}”.")
        return redirect(request.get_full_path())

    def save(self, request: Request, object_id: UUID) -> HttpResponse:
        """Returns the card's HTML, which replaces the old card. After a refusal it keeps what was typed."""
        query, problem = self.row(request, object_id), ""
        form = CardForm(request.POST, query=query)
        try:
            spec = form.spec()
            query.version = form.cleaned_data["version"]
            form = CardForm(query=edit_query(query=query, spec=spec, actor=actor_of(request)))
        except Refused as refusal:
            problem = str(refusal)
        [card] = inbox.cards([query.pk])
        return self.render(request, "sampling/card.html", card=card, form=form, problem=problem, editable=True)

    def ungroup(self, request: Request, object_id: UUID) -> HttpResponse:
        query = ungroup(query=self.row(request, object_id), actor=actor_of(request))
        messages.success(request, f"“{query}” is in the inbox as a query of its own.")
        return redirect(self.url())


def reports_panel(request: Request, query: Query) -> str:
    """The thumbs-down and flagged turns that count for a query, whatever its status."""
    if not inbox.reach_of([query.pk]):
        return ""
    return render_to_string("sampling/reports_panel.html", {"card": inbox.cards([query.pk])[0]}, request)


@admin.register(Promotion)
class PromotionAdmin(MovingAdmin):
    moves_from = [Status.TRIAL, Status.APPROVED]

    def get_urls(self) -> list[Any]:
        return [path("", self.page(self.candidates), name="sampling_promotion_changelist")]

    def candidates(self, request: Request) -> HttpResponse:
        if request.method == "POST":
            return self.move_ticked(request)
        tabs = {
            "ready": ("Ready", inbox.ready()),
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
            records=inbox.records(list(page)),
            needed=PASSES_TO_PROMOTE,
            editable=self.has_write_permission(request),
        )


@admin.register(Feedback)
class FeedbackAdmin(OwnedAdmin):
    """Lists every thumbs-down, including those whose query has left the inbox."""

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
