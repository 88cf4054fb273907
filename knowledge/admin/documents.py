"""Documents: uploading them, reading their chunks, and their revisions."""

from collections import Counter
from datetime import timedelta
from pathlib import PurePath
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.paginator import Paginator
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import path
from django.utils import timezone
from unfold.widgets import UnfoldAdminFileFieldWidget

from core.errors import Refused
from core.parsing import MAX_BYTES
from knowledge.documents import ingestion, store
from knowledge.documents.readers import READERS
from knowledge.models import Document, Upload
from knowledge.questions import request_questions
from tenants.admin.base import OwnedAdmin, actor_of, form_page
from tenants.middleware import Request

PER_PAGE = 50


class Files(UnfoldAdminFileFieldWidget):
    """Unfold's script writes the chosen file's name into the nearest text box, so this widget has its own box."""

    allow_multiple_selected = True


class UploadForm(forms.Form):
    chosen = forms.Field(label="Files", widget=Files({"accept": ",".join(READERS)}), help_text="One or several.")
    doc_id = forms.CharField(
        label="Document id",
        required=False,
        help_text="The file's name by default. A file with a stored document's id becomes its next revision.",
    )

    def clean(self) -> None:
        if self.cleaned_data.get("doc_id") and len(self.cleaned_data.get("chosen", ())) > 1:
            self.add_error("doc_id", "An id names one document. Choose one file, or leave the id empty.")
        ids = Counter(PurePath(file.name).stem.strip() for file in self.cleaned_data.get("chosen", ()))
        if shared := [doc_id for doc_id, count in ids.items() if count > 1]:
            self.add_error("chosen", f"One file would replace another: both have the id {shared[0]}. Rename one.")


@admin.register(Document)
class DocumentAdmin(OwnedAdmin):
    list_display = ["title", "doc_id", "revision", "chunk_count", "changed_at"]
    search_fields = ["title", "doc_id"]
    actions = ["generate_questions"]
    intro = "Search, sampling and diagnosis work from the manuals that you upload."
    add_label = "Upload documents"
    list_before_template = "knowledge/documents/uploads.html"

    def get_urls(self) -> list[Any]:
        return [
            path("<int:object_id>/remove/", self.page(self.remove, methods=["POST"]), name="knowledge_document_remove"),
            path(
                "<int:object_id>/restore/", self.page(self.restore, methods=["POST"]), name="knowledge_document_restore"
            ),
            *super().get_urls(),
        ]

    def get_queryset(self, request: HttpRequest) -> Any:
        in_search = Count("chunks", filter=Q(chunks__is_current=True))
        return Document.objects.select_related("current").annotate(in_search=in_search).order_by("doc_id")

    def revision(self, document: Document) -> str:
        return str(document.current.number) if document.current else "Removed from search"

    @admin.display(description="Chunks")
    def chunk_count(self, document: Any) -> int:
        return document.in_search

    @admin.action(description="Generate hypothetical questions")
    def generate_questions(self, request: Request, documents: Any) -> HttpResponse:
        for document in documents:
            request_questions(namespace=request.namespace, actor=actor_of(request), doc_id=document.doc_id)
        return redirect("admin:knowledge_question_changelist")

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        is_open = Q(state=Upload.State.WAITING)
        recent = Upload.objects.defer("data").filter(is_open | Q(finished_at__gt=timezone.now() - timedelta(hours=12)))
        context = {"title": "Documents", "uploads": recent[:20], "waiting": Upload.objects.filter(is_open).count()}
        return super().changelist_view(request, context)

    def add_view(self, request: Any, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        return self.page(self.upload, role=self.write_role)(request)

    def change_view(self, request: Any, object_id: str, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        return self.page(self.detail, methods=["GET"])(request, object_id)

    def upload(self, request: Request) -> HttpResponse:
        form = UploadForm(
            request.POST or None, request.FILES or None, initial={"doc_id": request.GET.get("doc_id", "")}
        )
        if not form.is_valid():
            intro = f"PDF, Word, HTML, Markdown, text or pre-chunked JSON Lines, up to {MAX_BYTES // 2**20} MB each."
            return form_page(request, form, "Upload documents", intro=intro, submit="Upload", back=self.url())
        for file in form.cleaned_data["chosen"]:
            try:
                ingestion.accept(
                    namespace=request.namespace,
                    filename=file.name,
                    data=file.read(MAX_BYTES + 1),
                    doc_id=form.cleaned_data["doc_id"],
                    actor=actor_of(request),
                )
            except Refused as refusal:
                messages.error(request, str(refusal))
        return redirect(self.url())

    def detail(self, request: Request, object_id: str) -> HttpResponse:
        document = self.row(request, object_id)
        revisions = list(document.revisions.annotate(size=Count("chunks")).order_by("-number"))
        named = (revision for revision in revisions if str(revision.number) == request.GET.get("revision"))
        shown = next(named, document.current) or next(iter(revisions), None)
        earlier = next((revision for revision in revisions if shown and revision.number < shown.number), None)
        found = store.compare_revisions(earlier, shown) if earlier and shown else None
        edited = found.edited[:PER_PAGE] if found else []
        return self.render(
            request,
            "knowledge/documents/detail.html",
            title=document.title,
            original=document,
            document=document,
            revisions=revisions,
            shown=shown,
            earlier=earlier,
            changes=found,
            edits=[(new.title, store.word_by_word(old.text, new.text)) for old, new in edited],
            page=Paginator(document.chunks.filter(revision=shown), PER_PAGE).get_page(request.GET.get("page")),
            may_write=self.has_write_permission(request),
        )

    def remove(self, request: Request, object_id: int) -> HttpResponse:
        store.remove(document=self.row(request, object_id), actor=actor_of(request))
        messages.success(request, "Removed from search. Restore a revision to bring it back.")
        return redirect(self.url("change", object_id))

    def restore(self, request: Request, object_id: int) -> HttpResponse:
        number = request.POST.get("revision", "")
        revisions = self.row(request, object_id).revisions
        revision = get_object_or_404(revisions, number=int(number[:9]) if number.isdecimal() else 0)
        store.restore(revision=revision, actor=actor_of(request))
        messages.success(request, f"Revision {revision.number} is in search.")
        return redirect(self.url("change", object_id))
