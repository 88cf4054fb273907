"""The inbox: pending queries, edited and decided in place."""

from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin, messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path
from pydantic import ValidationError

from evals.admin.forms.queries import ListLines
from evals.admin.forms.schema import Prose
from evals.models import Query
from evals.models.options import choices
from evals.queries.editing import edit_query
from evals.queries.spec import QuerySpec, Status
from sampling.admin.moving import MovingAdmin
from sampling.feedback.grouping import ungroup
from sampling.models import Inbox
from sampling.review import inbox
from tenants.admin.base import Request, actor_of
from tenants.errors import Refused, explain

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
            return self.move_ticked(request)
        origins = {origin: (ORIGINS.get(origin, f"From {origin}"), count) for origin, count in inbox.origins()}
        origin = request.GET.get("origin", "") if request.GET.get("origin") in origins else ""
        page = self.paged(request, inbox.waiting(origin))
        return self.render(
            request,
            "sampling/inbox.html",
            title="Inbox",
            page=page,
            cards=[(card, CardForm(query=card.query)) for card in inbox.cards(list(page))],
            origins=origins,
            origin=origin,
            total=sum(count for _, count in origins.values()),
            editable=self.has_write_permission(request),
        )

    def save(self, request: Request, object_id: UUID) -> HttpResponse:
        """Answers with the card, which takes the old one's place. A refusal keeps what was typed."""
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
