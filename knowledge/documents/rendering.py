"""Draws a PDF's page, in a child process. It asks its parent for only those bytes of the file that it needs."""

import io
from functools import lru_cache
from typing import Any

from knowledge.documents.blocks import Unreadable
from knowledge.documents.child_process import Ask

# It divides the size of a stored part, so no block lies in two.
BLOCK_BYTES = 2**14
LONGEST_SIDE = 1400


class _RemoteFile(io.RawIOBase):
    def __init__(self, ask: Ask, size: int) -> None:
        self._size, self._at = size, 0
        self._block = lru_cache(1024)(lambda number: ask(number * BLOCK_BYTES, BLOCK_BYTES))

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def readinto(self, buffer: Any) -> int:
        view, filled = memoryview(buffer).cast("B"), 0
        while filled < len(view):
            number, start = divmod(self._at, BLOCK_BYTES)
            if not (piece := self._block(number)[start : start + len(view) - filled]):
                break
            view[filled : filled + len(piece)] = piece
            filled, self._at = filled + len(piece), self._at + len(piece)
        return filled


def render(ask: Ask, *, size: int, number: int) -> bytes:
    """The page as a JPEG. `ask(start, length)` gives bytes of the file."""
    import pypdfium2

    picture = io.BytesIO()
    try:
        with pypdfium2.PdfDocument(_RemoteFile(ask, size)) as document:
            page = document[number - 1]
            page.render(scale=LONGEST_SIDE / max(*page.get_size(), 1)).to_pil().save(picture, "JPEG", quality=80)
    except (pypdfium2.PdfiumError, ValueError) as error:
        raise Unreadable("is broken, or not in the file") from error
    return picture.getvalue()
