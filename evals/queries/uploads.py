"""Holds an uploaded file of queries from its preview until its owner confirms the import."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from evals.models import Upload
from evals.queries.import_report import ImportReport
from evals.queries.importing import import_queries
from evals.queries.spec import Status
from tenants.errors import Refused
from tenants.models import Namespace

KEPT_FOR = timedelta(days=1)


@transaction.atomic
def preview_upload(
    *, namespace: Namespace, data: bytes, filename: str, status: Status, actor: str
) -> tuple[Upload, ImportReport]:
    """The file takes the place of its owner's last one. The report shows it with its removals of checks."""
    report = import_queries(
        namespace=namespace, data=data, filename=filename, actor=actor, status=status, dry_run=True, remove_checks=True
    )
    Upload.objects.filter(Q(actor=actor) | Q(created_at__lt=timezone.now() - KEPT_FOR)).delete()
    upload = Upload.objects.create(namespace=namespace, actor=actor, filename=report.filename, data=data, status=status)
    return upload, report


@transaction.atomic
def import_upload(*, upload: Upload, removals_mark: str = "") -> ImportReport:
    """Checks are removed only under the mark of the preview that showed them."""
    report = import_queries(
        namespace=upload.namespace,
        data=bytes(upload.data),
        filename=upload.filename,
        actor=upload.actor,
        status=Status(upload.status),
        remove_checks=bool(removals_mark),
    )
    if removals_mark and report.removals_mark != removals_mark:
        raise Refused("Nothing was imported: the queries have changed since the preview. Choose the file again.")
    upload.delete()
    return report
