"""The search page, which shows why each chunk ranked where it did."""

from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpResponse
from django.urls import path

from knowledge.models import Chunk, SearchIndex
from knowledge.search.marking import marked
from knowledge.search.searching import MAX_QUERY_CHARS, search
from tenants.admin.base import OwnedAdmin, Request
from tenants.admin.widgets import dress
from tenants.errors import Refused

SHOWN = 10


class SearchForm(forms.Form):
    q = forms.CharField(
        required=False,
        max_length=MAX_QUERY_CHARS,
        widget=forms.TextInput({"placeholder": "A question, a fault code or a part number", "aria-label": "Query"}),
    )


@admin.register(SearchIndex)
class SearchAdmin(OwnedAdmin):
    def get_urls(self) -> list[Any]:
        return [path("", self.page(self.search, methods=["GET"]), name="knowledge_searchindex_changelist")]

    def search(self, request: Request) -> HttpResponse:
        form, found = dress(SearchForm(request.GET)), None
        if form.is_valid() and form.cleaned_data["q"]:
            try:
                found = search(form.cleaned_data["q"], SHOWN, namespace=request.namespace)
            except Refused as error:
                form.add_error("q", str(error))
        hits = [(hit, marked(hit.text, hit.why.words + hit.why.added_words)) for hit in (found.hits if found else ())]
        chunks = Chunk.objects.filter(is_current=True).count()
        return self.render(
            request, "knowledge/search.html", title="Search", form=form, found=found, hits=hits, chunks=chunks
        )
