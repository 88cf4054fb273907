"""Finds a PDF's headings: by its outline where it has one, and by the size of their type."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from knowledge.documents.blocks import Heading
from knowledge.documents.readers.pdf.furniture import body_size
from knowledge.documents.readers.pdf.spans import Bookmark, Page, Span

MAX_LINES = 3
MAX_CHARS = 150
_NUMBERED = re.compile(r"\d+((?:\.\d+)+)\.? +\w")


@dataclass(frozen=True)
class Stretch:
    """A page's text between two headings."""

    page: int
    spans: list[Span]


def marked(pages: list[Page], outline: list[Bookmark]) -> Iterator[Heading | Stretch]:
    body = body_size(pages)
    bookmarks: defaultdict[int, dict[str, Bookmark]] = defaultdict(dict)
    for bookmark in outline:
        bookmarks[bookmark.page][_letters(bookmark.text)] = bookmark
    sizes = sorted({round(s.size) for page in pages for s in page.spans if s.size > body * 1.12}, reverse=True)
    # Large type that the outline doesn't name ranks under all that it does.
    deepest = max((bookmark.level for bookmark in outline), default=0)
    start = min(bookmarks, default=0)
    for page in pages:
        is_cover = page.number == 1 and (start > 1 or _is_cover(page, body, len(pages)))
        place = done = 0
        while place < len(page.spans):
            lines = page.spans[place : place + MAX_LINES]
            found = _bookmarked(lines, bookmarks[page.number], page)
            if not found and not is_cover and _stands_alone(page.spans, place):
                found = _by_type(lines, body, sizes, deepest)
            if found:
                yield Stretch(page.number, page.spans[done:place])
                yield found[0]
                done = place = place + found[1]
            else:
                place += 1
        yield Stretch(page.number, page.spans[done:])


def _is_cover(page: Page, body: float, pages: int) -> bool:
    return pages > 3 and sum(len(span.text) for span in page.spans if span.size <= body * 1.12) < 20


def _letters(text: str) -> str:
    """Less its number, which an outline may have or lack."""
    return re.sub(r"^\d+", "", re.sub(r"\W", "", text.casefold()))


def _bookmarked(lines: list[Span], bookmarks: dict[str, Bookmark], page: Page) -> tuple[Heading, int] | None:
    for taken in range(1, len(lines) + 1) if bookmarks else ():
        text = " ".join(line.text for line in lines[:taken])
        if (letters := _letters(text)) and letters in bookmarks:
            # The same words may stand earlier on the page, in a list or a table.
            if any(span.size > lines[0].size and _letters(span.text) == letters for span in page.spans):
                return None
            return Heading(bookmarks.pop(letters).level, text), taken
    return None


def _stands_alone(spans: list[Span], place: int) -> bool:
    span = spans[place]
    return all(other is span or abs(other.y - span.y) > span.size / 2 for other in spans[max(place - 1, 0) : place + 2])


def _by_type(lines: list[Span], body: float, sizes: list[int], deepest: int) -> tuple[Heading, int] | None:
    first = lines[0]
    if first.size <= body * 1.12:
        numbered = _NUMBERED.match(first.text)
        if numbered and first.is_bold and len(first.text) < MAX_CHARS:
            return Heading(deepest + len(sizes) + numbered[1].count("."), first.text), 1
        return None
    taken = 1
    while taken < len(lines) and _wraps(lines[taken - 1], lines[taken]):
        taken += 1
    text = " ".join(line.text for line in lines[:taken])
    if len(text) > MAX_CHARS or text.endswith((".", ",")) or not re.search(r"[^\W\d]", text):
        return None
    return Heading(deepest + 1 + sizes.index(round(first.size)), text), taken


def _wraps(line: Span, following: Span) -> bool:
    is_close = following.size == line.size and 0 < line.y - following.y < line.size * 1.5
    return is_close and not following.text[0].isdigit()
