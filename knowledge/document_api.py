"""The API for uploading documents."""

from typing import Literal

from django.urls import reverse
from drf_spectacular.utils import extend_schema
from pydantic import BaseModel, ConfigDict, Field
from rest_framework.exceptions import NotFound, ValidationError
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from core.errors import Refused
from jobs.models import Task
from jobs.tasks import cancel_task, wait_for
from knowledge.documents import editions, uploads
from knowledge.documents.readers import MAX_FILE_BYTES
from knowledge.documents.tasks import latest_decision, request_decision
from knowledge.models import Upload
from tenants.api import ApiView
from tenants.roles import Scope

# A decision on a longer document is a task, and the request waits this long for it.
QUICK_CHUNKS = 100
DECISION_WAIT_S = 20.0

_FORM = {
    "type": "object",
    "properties": {"file": {"type": "string", "format": "binary"}, "document_id": {"type": "string"}},
    "required": ["file"],
}


class SimilarDocument(BaseModel):
    document_id: str
    similarity: float = Field(description="The share of their text that the two have in common, 0 to 1.")
    held: bool = Field(description="Whether the upload is kept out of search until you decide.")


class UploadState(BaseModel):
    id: int
    document_id: str
    filename: str
    state: Literal["waiting", "done", "failed"]
    stage: Literal["queued", "reading", "embedding", "done", "failed", "cancelled"]
    pages_read: int
    pages: int
    embedded: int
    to_embed: int
    revision: int | None
    message: str
    warnings: list[str]
    similar_to: SimilarDocument | None = Field(description="The document that this may be a new edition of.")


class EditionDecision(BaseModel):
    model_config = ConfigDict(extra="forbid")

    decision: Literal["revision", "separate"]


class DocumentsView(ApiView):
    write_scopes = [Scope.DOCUMENTS]
    parser_classes = [MultiPartParser]
    max_body_bytes = MAX_FILE_BYTES + 2**16

    @extend_schema(request={"multipart/form-data": _FORM}, responses={202: UploadState})
    def post(self, request: Request) -> Response:
        """Upload a document, or a new revision of one. Follow it at the `Location` given."""
        if len(files := request.FILES.getlist("file")) != 1:
            raise ValidationError({"file": "send one file, in the form field `file`"})
        upload = uploads.accept(
            namespace=self.namespace,
            filename=files[0].name or "",
            file=files[0],
            doc_id=request.POST.get("document_id", ""),
            actor=self.actor,
        )
        return _accepted(upload)


class UploadView(ApiView):
    read_scopes = [Scope.DOCUMENTS, Scope.READ]
    write_scopes = [Scope.DOCUMENTS]

    @extend_schema(responses=UploadState)
    def get(self, request: Request, upload_id: int) -> Response:
        """An upload's progress, and then its revision or why it was refused."""
        return Response(_as_json(_upload(upload_id)))

    @extend_schema(responses=UploadState)
    def delete(self, request: Request, upload_id: int) -> Response:
        """Cancel an upload that is not stored yet, or a decision on its edition that is under way."""
        upload = _upload(upload_id)
        if upload.revision and (task := latest_decision(upload.revision.document)):
            cancel_task(task=task, actor=self.actor)
        else:
            uploads.cancel(upload=upload, actor=self.actor)
        return Response(_as_json(upload))


class EditionView(ApiView):
    write_scopes = [Scope.DOCUMENTS]

    @extend_schema(request=EditionDecision, responses={200: UploadState, 202: UploadState})
    def post(self, request: Request, upload_id: int) -> Response:
        """Make an upload the next revision of the document in its `similar_to`, or keep it as a separate one."""
        upload = _upload(upload_id)
        decision = self.body(EditionDecision).decision
        if not upload.revision:
            raise Refused("This upload is not stored. Decide once its `similar_to` names a document.")
        if upload.revision.chunks.count() > QUICK_CHUNKS:
            document, is_revision = upload.revision.document, decision == "revision"
            task = request_decision(document=document, is_revision=is_revision, actor=self.actor)
            wait_for(task, DECISION_WAIT_S)
            if task.state == Task.State.FAILED:
                raise Refused(task.error)
            if task.state == Task.State.WAITING:
                return _accepted(_upload(upload_id))
        elif decision == "revision":
            editions.make_revision(document=upload.revision.document, actor=self.actor)
        else:
            editions.keep_separate(document=upload.revision.document, actor=self.actor)
        return Response(_as_json(_upload(upload_id)))


def _upload(upload_id: int) -> Upload:
    if not (upload := Upload.objects.filter(pk=upload_id).first()):
        raise NotFound("There is no such upload.")
    return upload


def _accepted(upload: Upload) -> Response:
    return Response(_as_json(upload), status=202, headers={"Location": reverse("api:upload", args=[upload.pk])})


def _as_json(upload: Upload) -> dict[str, object]:
    revision = upload.revision
    document = revision.document if revision else None
    found: dict[str, object] = {
        "document_id": document.doc_id if document else upload.doc_id,
        "stage": upload.stage,
        "revision": revision and revision.number,
        "message": upload.error or upload.summary,
        "warnings": revision.notes if revision else [],
        "similar_to": None,
    }
    if document and document.similar_to:
        found["similar_to"] = SimilarDocument(
            document_id=document.similar_to.doc_id, similarity=round(document.similarity, 2), held=document.is_held
        )
        if (task := latest_decision(document)) and task.state == Task.State.WAITING:
            stage = "embedding" if task.lease else "queued"
            found |= {"state": task.state, "stage": stage, "embedded": task.done, "to_embed": task.total}
        elif task and task.state == Task.State.FAILED:
            found["message"] = f"{task.title}: not done. {task.error}"
    return UploadState.model_validate(vars(upload) | found).model_dump()
