"""Documents: uploading them, reading their chunks, and their revisions."""

from collections.abc import Iterator
from datetime import timedelta
from itertools import groupby
from typing import Any

from django.contrib import admin, messages
from django.core.paginator import Paginator
from django.db.models import Count, Q
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils import timezone

from core.errors import Refused
from core.parsing import MAX_BYTES
from jobs.admin import to_task
from knowledge.admin.uploads import UploadForm
from knowledge.documents import editions, store, uploads
from knowledge.documents.changes import compare_revisions, marked_changes
from knowledge.documents.page_pictures import Busy, has_pictures, page_picture
from knowledge.documents.readers import MAX_FILE_BYTES, READERS, size_limit
from knowledge.documents.tasks import request_decision, request_restoring
from knowledge.models import Document, DocumentRevision, Upload
from knowledge.questions import request_questions
from tenants.admin.base import OwnedAdmin, actor_of, form_page
from tenants.middleware import Request

PER_PAGE = 50


@admin.register(Document)
class DocumentAdmin(OwnedAdmin):
    list_display = ["title", "doc_id", "revision", "chunk_count", "changed_at"]
    search_fields = ["title", "doc_id"]
    actions = ["generate_questions", "read_selected_again"]
    intro = "Search, sampling and diagnosis work from the manuals that you upload."
    add_label = "Upload documents"
    list_before_template = "knowledge/documents/uploads.html"

    def get_urls(self) -> list[Any]:
        return [
            self.route("<int:object_id>/remove/", self.remove, methods=["POST"]),
            self.route("<int:object_id>/restore/", self.restore, methods=["POST"]),
            self.route("<int:object_id>/read-again/", self.read_again, methods=["POST"]),
            self.route("<int:object_id>/edition/", self.edition, methods=["POST"]),
            self.route("<int:object_id>/picture/", self.picture, methods=["GET"]),
            self.route("read-again/", self.read_old_again, methods=["POST"]),
            self.route("uploads/<int:upload_id>/cancel/", self.cancel, methods=["POST"]),
            *super().get_urls(),
        ]

    def get_queryset(self, request: HttpRequest) -> Any:
        in_search = Count("chunks", filter=Q(chunks__is_current=True))
        return (
            Document.objects.select_related("current", "similar_to", "merged_into")
            .annotate(in_search=in_search)
            .order_by("doc_id")
        )

    def revision(self, document: Document) -> str:
        if document.current:
            return f"{document.current.number}{' (read by an earlier version)' * document.current.has_old_reading}"
        if document.merged_into:
            return f"Now a revision of {document.merged_into.doc_id}"
        return "Held: a new edition?" if document.is_held else "Removed from search"

    @admin.display(description="Chunks")
    def chunk_count(self, document: Any) -> int:
        return document.in_search

    @admin.action(description="Generate hypothetical questions")
    def generate_questions(self, request: Request, documents: Any) -> HttpResponse:
        for document in documents:
            request_questions(namespace=request.namespace, actor=actor_of(request), doc_id=document.doc_id)
        return redirect("admin:knowledge_question_changelist")

    @admin.action(description="Read again")
    def read_selected_again(self, request: Request, documents: Any) -> HttpResponse:
        for document in documents:
            uploads.request_reading_again(document=document, actor=actor_of(request))
        return redirect(self.url())

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        waiting = Upload.objects.filter(state=Upload.State.WAITING)
        finished = Upload.objects.filter(finished_at__gt=timezone.now() - timedelta(hours=12))
        context = {
            "title": "Documents",
            # In the order that they are stored, so that the one under way is never cut off.
            "uploads": [*waiting.order_by("pk")[:20], *finished[:20]],
            "waiting": waiting.count(),
            "undecided": editions.undecided()[:20],
            "old_readings": store.with_old_reading().count(),
            "may_write": self.has_write_permission(request),
        }
        return super().changelist_view(request, context)

    def add_view(self, request: Any, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        return self.page(self.upload, role=self.write_role)(request)

    def change_view(self, request: Any, object_id: str, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        return self.page(self.detail, methods=["GET"])(request, object_id)

    def upload(self, request: Request) -> HttpResponse:
        form = UploadForm(
            request.POST or None, request.FILES or None, initial={"doc_id": request.GET.get("doc_id", "")}
        )
        # The page's script sends the files one by one, to show progress. It takes the refusals as JSON.
        is_script = request.headers.get("Accept") == "application/json"
        if form.is_valid():
            refusals = list(self._accept(request, form))
        elif is_script:
            refusals = [str(message) for errors in form.errors.values() for message in errors]
        else:
            return form_page(
                request,
                form,
                "Upload documents",
                intro=f"PDF or Word up to {MAX_FILE_BYTES // 2**20} MB each. "
                f"HTML, Markdown, text or pre-chunked JSON Lines up to {MAX_BYTES // 2**20} MB each.",
                submit="Upload",
                back=self.url(),
                template="knowledge/documents/upload.html",
                limits={ending: size_limit(ending) for ending in READERS},
            )
        if is_script:
            return JsonResponse({"refusals": refusals})
        for refusal in refusals:
            messages.error(request, refusal)
        return redirect(self.url())

    def _accept(self, request: Request, form: UploadForm) -> Iterator[str]:
        doc_id, actor = form.cleaned_data["doc_id"], actor_of(request)
        for file in form.cleaned_data["chosen"]:
            try:
                uploads.accept(namespace=request.namespace, filename=file.name, file=file, doc_id=doc_id, actor=actor)
            except Refused as refusal:
                yield str(refusal)

    def cancel(self, request: Request, upload_id: int) -> HttpResponse:
        uploads.cancel(upload=get_object_or_404(Upload, pk=upload_id), actor=actor_of(request))
        return redirect(self.url())

    def detail(self, request: Request, object_id: str) -> HttpResponse:
        document = self.row(request, object_id)
        revisions = list(document.revisions.annotate(size=Count("chunks")).order_by("-number"))
        named = (revision for revision in revisions if str(revision.number) == request.GET.get("revision"))
        shown = next(named, document.current) or next(iter(revisions), None)
        earlier = next((revision for revision in revisions if shown and revision.number < shown.number), None)
        found = compare_revisions(earlier, shown) if earlier and shown else None
        edited = found.edited[:PER_PAGE] if found else []
        page = Paginator(document.chunks.filter(revision=shown), PER_PAGE).get_page(request.GET.get("page"))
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
            edits=[(old.title, new.title, *marked_changes(old.text, new.text)) for old, new in edited],
            page=page,
            by_page=[(number, list(chunks)) for number, chunks in groupby(page, lambda chunk: chunk.page)],
            has_pictures=shown and has_pictures(shown),
            may_write=self.has_write_permission(request),
        )

    def picture(self, request: Request, object_id: int) -> HttpResponse:
        revision, number = self._revision(object_id, request.GET), _number(request.GET.get("page", ""))
        if not has_pictures(revision) or not number:
            raise Http404
        try:
            return HttpResponse(page_picture(revision, number), content_type="image/jpeg")
        except Busy:
            return HttpResponse("Try again.", status=429, content_type="text/plain", headers={"Retry-After": "1"})
        except Refused as refusal:
            return HttpResponse(str(refusal), status=422, content_type="text/plain")

    def read_again(self, request: Request, object_id: int) -> HttpResponse:
        return self.read_selected_again(request, [self.row(request, object_id)])

    def read_old_again(self, request: Request) -> HttpResponse:
        return self.read_selected_again(request, store.with_old_reading())

    def edition(self, request: Request, object_id: int) -> HttpResponse:
        document, decision = self.row(request, object_id), request.POST.get("decision")
        if decision not in ("revision", "separate"):
            raise Refused("Choose whether it is a revision or a separate document.")
        return to_task(request_decision(document=document, is_revision=decision == "revision", actor=actor_of(request)))

    def remove(self, request: Request, object_id: int) -> HttpResponse:
        store.remove(document=self.row(request, object_id), actor=actor_of(request))
        messages.success(request, "Removed from search. Restore a revision to bring it back.")
        return redirect(self.url("change", object_id))

    def restore(self, request: Request, object_id: int) -> HttpResponse:
        revision = self._revision(object_id, request.POST)
        return to_task(request_restoring(revision=revision, actor=actor_of(request)))

    def _revision(self, object_id: int, given: Any) -> DocumentRevision:
        return get_object_or_404(DocumentRevision, document=object_id, number=_number(given.get("revision", "")))


def _number(text: str) -> int:
    return int(text[:9]) if text.isdecimal() else 0
