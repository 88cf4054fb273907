"""Keeps files in the database, as rows of parts. No process and no single value ever holds a large file whole."""

import hashlib
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

from django.db import connection, transaction
from django.db.models import Exists, OuterRef

from core.errors import Refused
from knowledge.models import DocumentRevision, FilePart, SourceFile, Upload
from tenants.models import Namespace

PART_BYTES = 2**20


def digest_of(file: IO[bytes]) -> str:
    digest = hashlib.sha256()
    for part in _split(file):
        digest.update(part)
    return digest.hexdigest()


def save(namespace: Namespace, file: IO[bytes], *, digest: str = "") -> SourceFile:
    """Call it in the transaction that adds a row which refers to the file. Until then, a lock keeps the file."""
    source, is_new = SourceFile.objects.select_for_update(no_key=True).get_or_create(
        namespace=namespace, digest=digest or digest_of(file), defaults={"size": file.seek(0, io.SEEK_END)}
    )
    if is_new:
        written = hashlib.sha256()
        for position, part in enumerate(_split(file)):
            FilePart.objects.create(namespace=namespace, source=source, position=position, data=part)
            written.update(part)
        if written.hexdigest() != source.digest:
            raise Refused("The file changed while it was read. Try again once it is written whole.")
    return source


def parts(source: SourceFile) -> Iterator[bytes]:
    # One query a part: a cursor over all of them would need a transaction, or a copy on the server.
    for start in range(0, source.size, PART_BYTES):
        yield bytes(source.parts.values_list("data", flat=True).get(position=start // PART_BYTES))


def read_range(source: SourceFile, start: int, length: int) -> bytes:
    """The range must lie within one part."""
    position, offset = divmod(start, PART_BYTES)
    # In SQL, since one page of a PDF may take thousands of these and the ORM would double their cost.
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT substr(data, %s, %s) FROM knowledge_filepart WHERE source_id = %s AND position = %s",
            [offset + 1, length, source.pk, position],
        )
        return bytes(row[0]) if (row := cursor.fetchone()) else b""


@contextmanager
def local_copy(source: SourceFile, between_parts: Callable[[], object] = lambda: None) -> Iterator[Path]:
    with NamedTemporaryFile(prefix="planara-") as file:
        for part in parts(source):
            file.write(part)
            between_parts()
        file.flush()
        yield Path(file.name)


def delete_unused() -> None:
    """Delete the files of uploads that were refused or cancelled."""
    unused = SourceFile.objects.all()
    for users in (DocumentRevision.objects.all(), Upload.objects.filter(state=Upload.State.WAITING)):
        for field in ("source", "content"):
            unused = unused.exclude(Exists(users.filter(**{field: OuterRef("pk")})))
    with transaction.atomic():
        locked = list(unused.select_for_update(skip_locked=True).values_list("pk", flat=True))
        # Ask again under the lock: the same file may have been uploaded again meanwhile.
        unused.filter(pk__in=locked).delete()


def _split(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    return iter(partial(file.read, PART_BYTES), b"")
