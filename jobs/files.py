"""Stores and reads a task's files a part at a time, so that none has to fit in memory or in one statement."""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator

from core.database import in_pages
from jobs.models import FilePart, Task
from tenants.secrets import seal, unseal

PART_BYTES = 2**20


def parts_of(task: Task, file: int, pieces: Iterable[bytes]) -> Iterator[FilePart]:
    """Unsaved, in order."""
    for data in _in_even_sizes(pieces):
        sealed = seal(b64encode(zlib.compress(data, 1)).decode())
        yield FilePart(namespace_id=task.namespace_id, task=task, file=file, sealed=sealed)


def read(task: Task, file: int) -> Iterator[bytes]:
    for part in in_pages(task.parts.filter(file=file), 1):
        yield zlib.decompress(b64decode(unseal(part.sealed)))


def _in_even_sizes(pieces: Iterable[bytes]) -> Iterator[bytearray]:
    held = bytearray()
    for piece in pieces:
        held += piece
        while len(held) >= PART_BYTES:
            yield held[:PART_BYTES]
            del held[:PART_BYTES]
    yield held
