"""Reads a file in a child process. The result is kept with the revision, so that re-chunking reads nothing again."""

import json
import zlib
from pathlib import Path
from typing import Any, get_args

from pydantic import TypeAdapter

from knowledge.documents import child_process, readers
from knowledge.documents.blocks import Block, Content, Progress, Unreadable
from knowledge.documents.child_process import Ask, Limits, Stopped

_CONTENT = TypeAdapter(Content)
_BLOCKS: dict[str, TypeAdapter[Any]] = {kind.__name__: TypeAdapter(kind) for kind in get_args(Block)}


def read(path: Path, filename: str, *, limits: Limits, progress: Progress) -> bytes:
    """The file's content, packed. `progress` is called several times a second, and may raise to stop the reading."""
    pages = [0, 0]

    def note(done: int, total: int) -> None:
        pages[:] = done, total

    try:
        arguments = {"path": str(path.absolute()), "filename": filename}
        return child_process.call(_read, arguments, limits=limits, answer=note, while_waiting=lambda: progress(*pages))
    except Stopped as error:
        where = f" after page {pages[0]:,} of {pages[1]:,}" if pages[1] else ""
        raise Unreadable(f"was not read: the reader {error}{where}. Split the file, or save it again.") from error


def pack(content: Content) -> bytes:
    kinds = [type(block).__name__ for block in content.blocks]
    blocks = [(kind, _BLOCKS[kind].dump_python(block)) for kind, block in zip(kinds, content.blocks, strict=True)]
    rest = _CONTENT.dump_python(content, exclude={"blocks"})
    return zlib.compress(json.dumps([rest, blocks], default=sorted).encode())


def unpack(packed: bytes) -> Content:
    rest, blocks = json.loads(zlib.decompress(packed))
    content = _CONTENT.validate_python(rest)
    content.blocks = [_BLOCKS[kind].validate_python(values) for kind, values in blocks]
    return content


def _read(ask: Ask, *, path: str, filename: str) -> bytes:
    return pack(readers.read(Path(path), filename, ask))
