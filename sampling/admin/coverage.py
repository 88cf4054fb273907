"""The page of the manuals' sections and the queries that test them."""

from collections import Counter
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path

from knowledge.models import Chunk
from sampling import coverage
from sampling.documents.job import request_section
from sampling.models import Sample
from tenants.admin.base import OwnedAdmin, Request, actor_of
from tenants.errors import Refused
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
            return self._sample_here(request)
        everything = coverage.sections()
        documents = list(dict.fromkeys(section.first.document for section in everything))
        chosen = next((document for document in documents if document.doc_id == request.GET.get("document")), None)
        sections = [section for section in everything if chosen in (None, section.first.document)]
        counts = Counter(section.state for section in sections) + Counter(all=len(sections))
        show = asked if (asked := request.GET.get("show", "")) in VIEWS else "untested"
        shown = [section for section in sections if show in ("all", section.state)]
        page = Paginator(shown, self.list_per_page).get_page(request.GET.get("page"))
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
            rows=[(section, latest.get((section.first.revision_id, section.first.title))) for section in page],
            sampled=[(one, latest.get((one.current_id or 0, None))) for one in ([chosen] if chosen else documents)],
            may_sample=self.has_write_permission(request),
        )

    def _sample_here(self, request: Request) -> HttpResponse:
        if not (form := SectionForm(request.POST)).is_valid():
            raise Refused("There is no such section. Choose one from the list.")
        sample = request_section(chunk=form.cleaned_data["chunk"], actor=actor_of(request))
        messages.success(request, f"A worker will draw pending queries from “{sample}”.")
        return redirect(request.get_full_path())
