"""Ingests files: at once for paths given at the shell, and by a worker for uploads from the admin and the API."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from django.db import transaction

from core.errors import Refused
from core.parsing import read_file
from core.text import counted, printable, storable
from integrations.provider import ModelUnavailable
from jobs import queue
from jobs.leases import work_through
from jobs.queue import Job
from knowledge.documents.readers import READERS, can_read, check_file
from knowledge.documents.store import document_id, ingest, refusing_unreadable
from knowledge.models import Upload
from tenants.models import Namespace
from tenants.scoping import across_namespaces

# Files that come with a manual's pages. They are skipped without a message.
_ASSETS = {".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".ico", ".css", ".js", ".woff", ".woff2", ".ttf"}


JOB = Job("uploads")
MAX_WAITING = 500


@dataclass(frozen=True)
class IngestResult:
    text: str
    is_refused: bool = False

    def __str__(self) -> str:
        return printable(storable(self.text))


class _Stopping(Exception):
    pass


def ingest_paths(
    *,
    namespace: Namespace,
    paths: Sequence[Path],
    actor: str,
    doc_id: str = "",
    progress: Callable[[str, int, int], object] = lambda label, done, total: None,
) -> Iterator[IngestResult]:
    """A file's id is its name, or its path within the folder, without the extension. A refusal stops no other file."""
    if doc_id and (len(paths) > 1 or paths[0].is_dir()):
        raise Refused("--doc-id names one document. Give one file with it.")
    files: list[tuple[str, Path]] = []
    for path in paths:
        if not path.is_dir():
            files.append((doc_id or path.stem, path))
            continue
        found = list(_visible(path))
        readable = [file for file in found if can_read(file.name)]
        files += [(file.relative_to(path).with_suffix("").as_posix(), file) for file in readable]
        if not readable:
            yield IngestResult(
                f"{path} holds no file that ends in {', '.join(READERS)}. Check the path.", is_refused=True
            )
        elif others := [file.name for file in found if not can_read(file.name) and file.suffix.lower() not in _ASSETS]:
            names = ", ".join(others[:5]) + (", …" if others[5:] else "")
            yield IngestResult(f"Skipped {counted(len(others), 'file')} of other kinds in {path}: {names}")
    owners: dict[str, Path] = {}
    for place, (name, file) in enumerate(files, 1):
        if owners.setdefault(name, file).resolve() != file.resolve():
            yield IngestResult(
                f"{file} would replace {owners[name]}: both have the id {name}. Rename one.", is_refused=True
            )
            continue
        report = partial(progress, f"{place}/{len(files)} {printable(storable(name))}")
        report(0, 0)
        try:
            data = read_file(file)
            stored = ingest(
                namespace=namespace, filename=file.name, data=data, doc_id=name, actor=actor, progress=report
            )
        except ModelUnavailable as error:
            raise Refused(f"Stopped at {file}, which was not stored. {error}") from error
        except Refused as refusal:
            yield IngestResult(f"{name}: {refusal}" if "/" in name else str(refusal), is_refused=True)
        else:
            yield IngestResult(f"{name}: {stored.summary}")


@transaction.atomic
def accept(*, namespace: Namespace, filename: str, data: bytes, actor: str, doc_id: str = "") -> Upload:
    with refusing_unreadable(filename):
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
    JOB.enqueue()
    return upload


def ingest_due() -> None:
    work_through(JOB, Upload, _ingest)
    with across_namespaces():
        Upload.objects.exclude(state=Upload.State.WAITING).exclude(data=b"").update(data=b"")


def _visible(folder: Path) -> Iterator[Path]:
    """The folder's files, without hidden files and Word's lock files."""
    for file in sorted(folder.rglob("*")):
        if file.is_file() and not any(part.startswith((".", "~$")) for part in file.relative_to(folder).parts):
            yield file


def _ingest(upload: Upload) -> None:
    row = Upload.objects.filter(pk=upload.pk)

    def progress(done: int, total: int) -> None:
        row.update(embedded=done, to_embed=total)
        if queue.stopping():
            raise _Stopping
        # A slow or retried upload must not replace a later one.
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
