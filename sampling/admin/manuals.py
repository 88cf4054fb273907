"""The pages that tie queries to the manuals: coverage, stale queries, and making queries from a diagnostic template."""

from collections import Counter
from contextlib import suppress
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.paginator import Paginator
from django.db.models import Count, QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import path, reverse

from core.errors import Refused
from evals.models import Query
from jobs.admin import task_note
from jobs.tasks import latest_task
from knowledge.admin.troubleshooting import TemplateAdmin
from knowledge.documents.changes import marked_changes
from knowledge.models import Chunk, DiagnosticTemplate, Document
from sampling import coverage, stale
from sampling.diagnostic_queries import sample_template
from sampling.documents import request_section
from sampling.models import Sample, Section, StaleFact
from tenants.admin.base import OwnedAdmin, actor_of, has_role
from tenants.middleware import Request
from tenants.roles import Role

VIEWS = {"untested": "No query", "pending": "Only pending queries", "tested": "Tested", "all": "All"}


class SectionForm(forms.Form):
    def __init__(self, data: Any) -> None:
        super().__init__(data)
        self.fields["chunk"] = forms.ModelChoiceField(Chunk.objects.all())


@admin.register(Sample)
class CoverageAdmin(OwnedAdmin):
    write_role = Role.REVIEWER

    def get_urls(self) -> list[Any]:
        return [path("", self.page(self.listing), name="sampling_sample_changelist")]

    def listing(self, request: Request) -> HttpResponse:
        if request.method == "POST":
            return self._measure(request) if "measure" in request.POST else self._sample_here(request)
        is_current, task = coverage.is_current(), latest_task(coverage.SUBJECT)
        # After a cancel or a failure, only the button starts it again.
        if not is_current and self.has_write_permission(request) and (not task or task.state == task.State.DONE):
            with suppress(Refused):
                task = coverage.request_measuring(namespace=request.namespace, actor=actor_of(request))
        documents = list(Document.objects.exclude(current=None).order_by("doc_id"))
        chosen = next((document for document in documents if document.doc_id == request.GET.get("document")), None)
        sections = Section.objects.filter(document__in=[chosen] if chosen else documents).select_related("document")
        counts = Counter(dict(sections.order_by().values_list("state").annotate(Count("pk"))))
        counts["all"] = counts.total()
        show = asked if (asked := request.GET.get("show", "")) in VIEWS else "untested"
        shown = sections if show == "all" else sections.filter(state=show)
        page = Paginator(shown, self.list_per_page).get_page(request.GET.get("page"))
        first = coverage.first_chunks(page)
        queries = Query.objects.in_bulk([pk for section in page for pk in section.query_ids])
        samples = Sample.objects.filter(revision__in=[document.current_id for document in documents]).order_by("id")
        latest = {(sample.revision_id, sample.section): sample for sample in samples}
        return self.render(
            request,
            "sampling/coverage.html",
            title="Coverage",
            # The heading would otherwise name the table of samples.
            opts=None,
            documents=documents,
            chosen=chosen,
            counts=counts,
            views=[(name, label, counts[name]) for name, label in VIEWS.items()],
            show=show,
            page=page,
            rows=[
                (
                    section,
                    first.get(section),
                    [queries[pk] for pk in section.query_ids if pk in queries],
                    latest.get((section.document.current_id or 0, section.title)),
                )
                for section in page
            ],
            is_current=is_current,
            is_measuring=task and task.state == task.State.WAITING,
            task_note=task_note(request, task) if task and task.state != task.State.DONE and not is_current else "",
            sampled=[(one, latest.get((one.current_id or 0, None))) for one in ([chosen] if chosen else documents)],
            may_sample=self.has_write_permission(request),
        )

    def _measure(self, request: Request) -> HttpResponse:
        coverage.request_measuring(namespace=request.namespace, actor=actor_of(request))
        return redirect(request.get_full_path())

    def _sample_here(self, request: Request) -> HttpResponse:
        if not (form := SectionForm(request.POST)).is_valid():
            raise Refused("There is no such section. Choose one from the list.")
        sample = request_section(chunk=form.cleaned_data["chunk"], actor=actor_of(request))
        messages.success(request, f"A worker will draw pending queries from “{sample}”.")
        return redirect(request.get_full_path())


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
            stale.take_new_value(flag=flag, shown=request.POST["take"], actor=actor)
            messages.success(request, f"“{flag.query}” now expects “{flag.new_fact}”.")
        elif "retire" in request.POST:
            stale.retire(flag=flag, actor=actor)
            messages.success(request, f"Retired “{flag.query}”.")
        elif "dismiss" in request.POST:
            stale.dismiss(flag=flag, actor=actor)
            messages.success(request, f"“{flag.query}” stays as it is.")
        else:
            raise Refused("Choose what to do with the query.")
        if "on_query" in request.POST:
            return redirect("admin:evals_query_change", flag.query_id)
        return redirect(self.url())


def stale_panel(request: Request, query: Query) -> str:
    context = _cards(request, list(_open().filter(query=query)))
    return render_to_string("sampling/stale_cards.html", {**context, "on_query": True}, request)


def _open() -> QuerySet[StaleFact]:
    return StaleFact.open().select_related("query", "old__revision", "old__document", "new__revision")


def _cards(request: Request, flags: list[StaleFact]) -> dict[str, Any]:
    cards = [
        (flag, *(marked_changes(flag.old.text, flag.new.text) if flag.new else (flag.old.text, ""))) for flag in flags
    ]
    return {"cards": cards, "may_settle": has_role(request, StaleFactAdmin.write_role)}


# `knowledge` may not import this app, so its page is replaced here by one with a further action.
admin.site.unregister(DiagnosticTemplate)


@admin.register(DiagnosticTemplate)
class SamplingTemplateAdmin(TemplateAdmin):
    def get_urls(self) -> list[Any]:
        view = self.page(self.sample, methods=["POST"])
        return [path("<int:object_id>/sample/", view, name="knowledge_diagnostictemplate_sample"), *super().get_urls()]

    def sample(self, request: Request, object_id: int) -> HttpResponse:
        messages.success(request, str(sample_template(self.row(request, object_id))))
        return redirect(reverse("admin:evals_query_changelist", query={"type": "diagnostic"}))
