"""The search page, which shows why each chunk ranked where it did, and the page of hypothetical questions."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.paginator import Paginator
from django.db.models import OuterRef, Q, Subquery
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path

from core.errors import Refused
from core.text import storable
from facts.layout import Piece
from integrations.chat import HOW_TO_SET, has_chat_model
from knowledge.models import Chunk, Document, Question, QuestionRequest, SearchIndex
from knowledge.questions import cancel_questions, chunks_of, request_questions, undrafted
from knowledge.search.index import current_questions
from knowledge.search.keywords import highlight_matches
from knowledge.search.searcher import MAX_QUERY_CHARS, search
from tenants.admin.base import OwnedAdmin, actor_of, dress
from tenants.middleware import Request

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
        hits = [(hit, _marked(hit.text, hit.why.words + hit.why.added_words)) for hit in (found.hits if found else ())]
        chunks = Chunk.objects.filter(is_current=True).count()
        scanned = set(
            Chunk.objects.filter(pk__in=[hit.pk for hit, _ in hits], from_ocr=True).values_list("pk", flat=True)
        )
        return self.render(
            request,
            "knowledge/search.html",
            title="Search",
            form=form,
            found=found,
            hits=hits,
            chunks=chunks,
            scanned=scanned,
        )


def _marked(text: str, words: Iterable[str]) -> list[Piece]:
    return [Piece(part, "match" if is_match else "") for part, is_match in highlight_matches(text, words)]


class GenerateForm(forms.Form):
    doc_id = forms.ChoiceField(label="Document", required=False)
    force = forms.BooleanField(label="Replace the questions that chunks already have", required=False)

    def __init__(self, data: Any = None) -> None:
        super().__init__(data)
        ids = Document.objects.exclude(current=None).values_list("doc_id", "doc_id")
        self.fields["doc_id"].choices = [("", "All documents"), *ids]  # type: ignore[attr-defined]


@admin.register(Question)
class QuestionAdmin(OwnedAdmin):
    def get_urls(self) -> list[Any]:
        return [path("", self.page(self.listing), name="knowledge_question_changelist")]

    def listing(self, request: Request) -> HttpResponse:
        if "cancel" in request.POST:
            cancel_questions(namespace=request.namespace, actor=actor_of(request))
            return redirect(self.url())
        form = GenerateForm(request.POST if request.method == "POST" else None)
        if form.is_valid():
            request_questions(namespace=request.namespace, actor=actor_of(request), **form.cleaned_data)
            messages.success(request, "A worker will write the questions, and then measure whether they help.")
            return redirect(self.url())
        heading = chunks_of().filter(chunk_id=OuterRef("chunk_id")).values("title")
        questions = current_questions().annotate(heading=Subquery(heading))
        if sought := storable(request.GET.get("q", "")).strip():
            questions = questions.filter(Q(text__icontains=sought) | Q(chunk_id=sought))
        chunks = chunks_of().count()
        return self.render(
            request,
            "knowledge/questions.html",
            title="Hypothetical questions",
            form=dress(form) if self.has_write_permission(request) else None,
            how_to_set="" if has_chat_model() else HOW_TO_SET,
            chunks=chunks,
            drafted=chunks - undrafted(chunks_of()).count(),
            requests=QuestionRequest.objects.all()[:3],
            is_writing=QuestionRequest.objects.filter(state=QuestionRequest.State.WAITING).exists(),
            sought=sought,
            page=Paginator(questions, self.list_per_page).get_page(request.GET.get("page")),
        )
