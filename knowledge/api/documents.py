"""`POST documents` takes a file, and `GET uploads/ID` says what became of it."""

from typing import Literal

from django.urls import reverse
from drf_spectacular.utils import extend_schema
from pydantic import BaseModel
from rest_framework.exceptions import NotFound, ValidationError
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from knowledge.documents.uploads import accept
from knowledge.models import Upload
from tenants.api.base import ApiView
from tenants.roles import Scope
from tenants.structured import MAX_BYTES

_FORM = {
    "type": "object",
    "properties": {"file": {"type": "string", "format": "binary"}, "document_id": {"type": "string"}},
    "required": ["file"],
}


class UploadState(BaseModel):
    id: int
    document_id: str
    filename: str
    state: Literal["waiting", "done", "failed"]
    embedded: int
    to_embed: int
    revision: int | None
    message: str


def _shown(upload: Upload) -> dict[str, object]:
    found = {
        "document_id": upload.doc_id,
        "revision": upload.revision and upload.revision.number,
        "message": upload.error or upload.summary,
    }
    return UploadState.model_validate(vars(upload) | found).model_dump()


class DocumentsView(ApiView):
    write_scopes = [Scope.DOCUMENTS]
    parser_classes = [MultiPartParser]
    max_body_bytes = MAX_BYTES + 2**16

    @extend_schema(request={"multipart/form-data": _FORM}, responses={202: UploadState})
    def post(self, request: Request) -> Response:
        """Upload a document, or a new revision of one. Follow it at the `Location` given."""
        if len(files := request.FILES.getlist("file")) != 1:
            raise ValidationError({"file": "send one file, in the form field `file`"})
        upload = accept(
            namespace=self.namespace,
            filename=files[0].name or "",
            data=files[0].read(),
            doc_id=request.POST.get("document_id", ""),
            actor=self.actor,
        )
        return Response(_shown(upload), status=202, headers={"Location": reverse("api:upload", args=[upload.pk])})


class UploadView(ApiView):
    read_scopes = [Scope.DOCUMENTS, Scope.READ]

    @extend_schema(responses=UploadState)
    def get(self, request: Request, upload_id: int) -> Response:
        """An upload's progress, and then its revision or why it was refused."""
        if not (upload := Upload.objects.defer("data").filter(pk=upload_id).first()):
            raise NotFound("There is no such upload.")
        return Response(_shown(upload))
