"""Extracts a PDF's text as spans, which are words that stand together on one line."""

from __future__ import annotations

import math
import re
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING

from knowledge.documents.blocks import Unreadable, check_length, raised, squeezed

if TYPE_CHECKING:
    import pypdfium2 as pdfium


MAX_PAGES = 5000
MARKER = re.compile(r"(?:[•◦▪■●○‣*–\-\ue000-\uf8ff]|\(?(?:\d{1,2}|[a-z])[.)])(?= |$)")
# PDFium marks a hyphen at the end of a line thus, and leaves the line break out.
_HYPHENS = "\ufffe\x02"
_WORD = re.compile(rf"[^\s\0{_HYPHENS}]+[{_HYPHENS}]?")
_SPELLED_OUT = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", **dict.fromkeys(_HYPHENS, "-")})
_FILE_NAME = re.compile(r"\.\w{3,4}$|^untitled|^\(?anonymous", re.I)
# PDFium may be used by one thread at a time.
_pdfium_lock = threading.Lock()


# The share of a page's height, at the top and at the bottom, where headers and footers can be.
MARGIN = 0.1
_LEADER = re.compile(r"(?:\. ?){5}\s*\d{1,4}$")


@dataclass
class Span:
    """Measured in points, with `y` up from the foot of the page."""

    text: str
    left: float
    right: float
    y: float
    size: float
    is_bold: bool


@dataclass(frozen=True)
class Page:
    number: int
    height: float
    spans: list[Span]
    is_picture: bool


@dataclass(frozen=True)
class Bookmark:
    level: int
    text: str
    page: int


@dataclass(frozen=True)
class Pdf:
    title: str
    pages: list[Page]
    outline: list[Bookmark]


def extract(data: bytes) -> Pdf:
    import pypdfium2 as pdfium
    from pypdfium2 import raw

    try:
        with _pdfium_lock, closing(pdfium.PdfDocument(data)) as document:
            if len(document) > MAX_PAGES:
                raise Unreadable(f"has over {MAX_PAGES:,} pages. Split it into smaller files.")
            title = squeezed(document.get_metadata_value("Title"))
            return Pdf("" if _FILE_NAME.search(title) else title, list(_pages(document)), list(_outline(document)))
    except (pdfium.PdfiumError, UnicodeDecodeError) as error:
        if getattr(error, "err_code", None) in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise Unreadable("is encrypted. Save a copy with no password, and ingest that.") from error
        raise Unreadable("is broken, or not a PDF. Export or download it again.") from error


def body_size(pages: list[Page]) -> float:
    chars: Counter[float] = Counter()
    for span in (span for page in pages for span in page.spans):
        chars[span.size] += len(span.text)
    return max(chars, key=chars.__getitem__, default=0)


def stripped(pages: list[Page]) -> list[Page]:
    """The pages without running headers and footers, page numbers and the table of contents."""
    body = body_size(pages)
    found: defaultdict[tuple[int, str], set[int]] = defaultdict(set)
    for page in pages:
        for span in _outermost(page):
            for likeness in _likenesses(span, page, body):
                found[likeness].add(page.number)
    enough = max(2, min(3, len(pages)))
    kept = []
    for page in pages:
        running = [s for s in _outermost(page) if any(len(found[key]) >= enough for key in _likenesses(s, page, body))]
        spans = _without_contents([span for span in page.spans if span not in running])
        kept.append(replace(page, spans=spans, is_picture=page.is_picture and len(running) == len(page.spans)))
    return kept


def _outline(document: pdfium.PdfDocument) -> Iterator[Bookmark]:
    for entry in document.get_toc():
        if (place := entry.get_dest()) and (index := place.get_index()) is not None:
            yield Bookmark(entry.level + 1, squeezed(entry.get_title()), index + 1)


def _pages(document: pdfium.PdfDocument) -> Iterator[Page]:
    from pypdfium2 import raw

    chars = 0
    for index in range(len(document)):
        with closing(document[index]) as page, closing(page.get_textpage()) as text:
            check_length(chars := chars + text.count_chars())
            is_picture = next(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]), None) is not None
            yield Page(index + 1, page.get_height(), _joined(_words(text)), is_picture)


def _words(page: pdfium.PdfTextPage) -> Iterator[Span]:
    from pypdfium2 import raw

    # Letter by letter, since the text as a whole doesn't keep the places that positions are asked by.
    codes = (raw.FPDFText_GetUnicode(page.raw, place) for place in range(page.count_chars()))
    text = "".join(chr(code) if code < 0x110000 else "\ufffd" for code in codes)
    matrix = raw.FS_MATRIX()
    for word in _WORD.finditer(text):
        start, end = word.start(), word.end() - 1
        raw.FPDFText_GetMatrix(page.raw, start, matrix)
        size = round(abs(raw.FPDFText_GetFontSize(page.raw, start)) * math.hypot(matrix.c, matrix.d), 1)
        first, last = page.get_charbox(start, loose=True), page.get_charbox(end, loose=True)
        letters = word[0].translate(_SPELLED_OUT).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        if last[1] - first[1] > size / 4 and last[3] - last[1] < (first[3] - first[1]) * 0.85:
            letters = letters[:-1] + raised(letters[-1])
        yield Span(letters, first[0], last[2], first[1], size, raw.FPDFText_GetFontWeight(page.raw, start) >= 600)


def _joined(words: Iterator[Span]) -> list[Span]:
    spans: list[Span] = []
    # Where the last span that stood beside another began. A full cell leaves little gap before that column.
    column = -math.inf
    for word in words:
        if spans and abs(word.y - spans[-1].y) < 1 and not _goes_on(spans[-1], word):
            column = word.left
        is_cell = bool(spans) and abs(word.left - column) < 0.5 and word.left - spans[-1].right > word.size * 0.4
        if spans and not is_cell and _goes_on(span := spans[-1], word):
            if MARKER.fullmatch(span.text):
                span.size, span.y, span.is_bold = word.size, word.y, word.is_bold
            span.text, span.right = f"{span.text} {word.text}", word.right
            span.is_bold &= word.is_bold
        else:
            spans.append(word)
    return spans


def _goes_on(span: Span, word: Span) -> bool:
    is_marker = MARKER.fullmatch(span.text) or re.fullmatch(r"\d+(\.\d+)+\.?", span.text)
    gap = word.left - span.right
    return abs(word.y - span.y) < span.size * 0.6 and -span.size < gap < span.size * (3 if is_marker else 1)


def _outermost(page: Page) -> list[Span]:
    """Spans in a margin that stand clear of the page's body, as a table's repeated header doesn't."""
    low, high = page.height * MARGIN, page.height * (1 - MARGIN)
    heights = sorted({round(span.y) for span in page.spans})
    gaps = [(below, above) for below, above in pairwise(heights) if above - below > 24]
    foot = min((below for below, _ in gaps), default=-1) if gaps else low
    head = max((above for _, above in gaps), default=-1) if gaps else high
    is_lone = len(heights) < 3
    return [
        span
        for span in page.spans
        if (span.y < low and round(span.y) <= foot and (gaps or is_lone))
        or (span.y > high and round(span.y) >= head - 1 and (gaps or is_lone))
    ][:20]


def _likenesses(span: Span, page: Page, body: float) -> list[tuple[int, str]]:
    """The same text in the same place, but for a number that goes up with the page's."""
    texts = [span.text]
    if span.size <= body * 1.1:
        for number in re.finditer(r"\d{1,5}", span.text):
            texts.append(f"{span.text[: number.start()]}\0{int(number[0]) - page.number}{span.text[number.end() :]}")
    return [(round(span.y / 4), text) for text in texts]


def _without_contents(spans: list[Span]) -> list[Span]:
    entries = [span for span in spans if _LEADER.search(span.text[-40:])]
    numbers = [int(re.findall(r"\d+", span.text)[-1]) for span in entries]
    # Specifications are set with dots too, but their values don't only rise.
    if len(entries) < 5 or numbers != sorted(numbers):
        return spans
    if len(entries) > len(spans) * 0.7:
        return []
    return [span for span in spans if not _LEADER.search(span.text[-40:])]
