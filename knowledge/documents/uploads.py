"""Files from the admin and the API wait as rows, until a worker ingests them."""

from django.db import transaction

from integrations.provider.client import ModelUnavailable
from knowledge.documents.readers import check_file
from knowledge.documents.storing import document_id, ingest, naming
from knowledge.models import Upload
from tenants import work
from tenants.errors import Refused
from tenants.leases import work_through
from tenants.models import Namespace
from tenants.scoping import across_namespaces
from tenants.text import storable

JOB = "knowledge.documents.uploads.ingest_due"
MAX_WAITING = 500


class _Stopping(Exception):
    pass


@transaction.atomic
def accept(*, namespace: Namespace, filename: str, data: bytes, actor: str, doc_id: str = "") -> Upload:
    with naming(filename):
        check_file(data, filename)
    if Upload.objects.filter(state=Upload.State.WAITING).count() >= MAX_WAITING:
        raise Refused(f"{MAX_WAITING} uploads are waiting already. Check that a worker runs, and try again later.")
    upload = Upload.objects.create(
        namespace=namespace,
        doc_id=document_id(doc_id, filename),
        filename=storable(filename),
        data=data,
        uploaded_by=actor,
    )
    work.enqueue(JOB)
    return upload


def ingest_due() -> None:
    work_through(JOB, Upload, _ingest)
    with across_namespaces():
        Upload.objects.exclude(state=Upload.State.WAITING).exclude(data=b"").update(data=b"")


def _ingest(upload: Upload) -> None:
    row = Upload.objects.filter(pk=upload.pk)

    def progress(done: int, total: int) -> None:
        row.update(embedded=done, to_embed=total)
        if work.stopping():
            raise _Stopping
        # One that was slow, or is tried again, must not replace a later one.
        if Upload.objects.filter(doc_id=upload.doc_id, pk__gt=upload.pk, state=Upload.State.DONE).exists():
            raise Refused(f"A later upload of {upload.doc_id} was stored first, so this one was left out.")

    try:
        stored = ingest(
            namespace=upload.namespace,
            filename=upload.filename,
            data=bytes(upload.data),
            doc_id=upload.doc_id,
            actor=upload.uploaded_by,
            progress=progress,
        )
    except _Stopping:
        upload.hand_back()
    except ModelUnavailable as error:
        upload.fail(str(error))
    else:
        row.update(revision=stored.revision, summary=stored.summary)
