"""The formats that a document may come in."""

from collections.abc import Callable
from importlib import import_module
from pathlib import PurePath

from core.parsing import check_size
from knowledge.documents.blocks import Content, Heading, Unreadable

# Each module has `read(data, filename) -> Content`, and is loaded only when a file needs it.
READERS = {
    ".pdf": "pdf",
    ".docx": "word",
    ".html": "html",
    ".htm": "html",
    ".md": "markdown",
    ".markdown": "markdown",
    ".txt": "text",
    ".jsonl": "chunked",
}


def can_read(filename: str) -> bool:
    return PurePath(filename).suffix.lower() in READERS


def check_file(data: bytes, filename: str) -> None:
    """What can be told without reading it."""
    check_size(data, filename=filename)
    if not can_read(filename):
        raise Unreadable(f"is not of a kind that can be read. Save it as one of {', '.join(READERS)}.")
    if not data:
        raise Unreadable("is empty. Check that it was saved or copied whole.")


def read(data: bytes, filename: str) -> Content:
    check_file(data, filename)
    name = PurePath(filename)
    reader: Callable[[bytes, str], Content] = import_module(f"{__name__}.{READERS[name.suffix.lower()]}").read
    try:
        content = reader(data, filename)
    except RecursionError:
        raise Unreadable("is nested too deeply to read. Flatten it, or save it as PDF.") from None
    content.title = (content.title or _sole_top_heading(content) or name.stem)[:200]
    return content


def _sole_top_heading(content: Content) -> str:
    headings = [block for block in content.blocks if isinstance(block, Heading)]
    if headings and content.blocks[0] is headings[0] and all(h.level > headings[0].level for h in headings[1:]):
        return headings[0].text
    return ""
