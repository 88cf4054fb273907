"""The formats that a document may come in."""

from collections.abc import Callable
from pathlib import Path, PurePath

from core.parsing import MAX_BYTES
from knowledge.documents.blocks import Content, Heading, Progress, Unreadable
from knowledge.documents.readers import chunked, html, markdown, pdf, text, word

# Every command imports this table. So each reader imports its parsing library, which is slow to load, only when called.
READERS: dict[str, Callable[[Path, str, Progress], Content]] = {
    ".pdf": pdf.read,
    ".docx": word.read,
    ".html": html.read,
    ".htm": html.read,
    ".md": markdown.read,
    ".markdown": markdown.read,
    ".txt": text.read,
    ".jsonl": chunked.read,
}
MAX_FILE_BYTES = 500 * 2**20
# Pictures make these large, and their readers never load a file whole. The other formats hold only text.
_WITH_PICTURES = (".pdf", ".docx")


def can_read(filename: str) -> bool:
    return PurePath(filename).suffix.lower() in READERS


def size_limit(filename: str) -> int:
    return MAX_FILE_BYTES if filename.lower().endswith(_WITH_PICTURES) else MAX_BYTES


def check_file(filename: str, size: int) -> None:
    """The checks that need no parsing."""
    if not can_read(filename):
        raise Unreadable(f"is not of a kind that can be read. Save it as one of {', '.join(READERS)}.")
    if size > size_limit(filename):
        raise Unreadable(f"is over the limit of {size_limit(filename) // 2**20} MB. Split it into smaller files.")
    if not size:
        raise Unreadable("is empty. Check that it was saved or copied whole.")


def read(path: Path, filename: str, progress: Progress = lambda done, total: None) -> Content:
    name = PurePath(filename)
    try:
        content = READERS[name.suffix.lower()](path, filename, progress)
    except RecursionError:
        raise Unreadable("is nested too deeply to read. Flatten it, or save it as PDF.") from None
    content.title = (content.title or _sole_top_heading(content) or name.stem)[:200]
    return content


def _sole_top_heading(content: Content) -> str:
    headings = [block for block in content.blocks if isinstance(block, Heading)]
    if headings and content.blocks[0] is headings[0] and all(h.level > headings[0].level for h in headings[1:]):
        return headings[0].text
    return ""
