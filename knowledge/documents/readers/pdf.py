"""PDF files. They hold only placed letters, so headings, paragraphs, lists and tables are inferred."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from core.text import counted
from knowledge.documents.blocks import Block, Content, Heading, Items, Paragraph, Progress, Table, Unreadable, tabulate
from knowledge.documents.readers import pdf_spans
from knowledge.documents.readers.pdf_spans import MARKER, Bookmark, Page, Span, body_size

MAX_LINES = 3
MAX_CHARS = 150
_NUMBERED = re.compile(r"\d+((?:\.\d+)+)\.? +\w")


# Lines of one paragraph or cell, and the cells that stand side by side. Running text is a row of one cell.
Cell = list[Span]
Row = list[Cell]

# Lines further apart than this many times their size are different paragraphs.
LEADING = 1.6
# Side by side, texts this long are a page's columns and not a table's.
MAX_CELL_CHARS = 600
_BULLET = re.compile(r"^[•◦▪■●○‣*–\ue000-\uf8ff] ")


@dataclass(frozen=True)
class Stretch:
    """A page's text between two headings."""

    page: int
    spans: list[Span]


def read(path: Path, filename: str, progress: Progress) -> Content:
    pdf = pdf_spans.extract(path.read_bytes())
    pages = pdf_spans.stripped(pdf.pages)
    scanned = [page.number for page in pages if page.is_picture and not page.spans]
    if scanned and not any(page.spans for page in pages):
        raise Unreadable("is scanned: its pages are pictures, with no text. Run OCR on it, and ingest the result.")
    content = Content(pdf.title, _blocks(_with_headings(pages, pdf.outline)))
    if scanned:
        listed = ", ".join(map(str, scanned[:20])) + (", …" if scanned[20:] else "")
        content.notes.append(f"{counted(len(scanned), 'page')} had only pictures: {listed}. If scanned, run OCR.")
    return content


def _with_headings(pages: list[Page], outline: list[Bookmark]) -> Iterator[Heading | Stretch]:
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
    """Without its number, which an outline may have or lack."""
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


def _blocks(parts: Iterable[Heading | Stretch]) -> list[Block]:
    made: list[Block] = []
    for part in parts:
        for place, block in enumerate([part] if isinstance(part, Heading) else _stretch(part)):
            if place == 0 and made and (joined := _over_the_page(made[-1], block)):
                made[-1:] = joined
            else:
                made.append(block)
    return made


def _over_the_page(before: Block, after: Block) -> list[Block]:
    match before, after:
        case Table(), Table() if len(before.header) == len(after.header) and before.header != after.header:
            rows = [after.header, *after.rows] if any(after.header) else after.rows
            return [before, replace(after, header=before.header, rows=rows)]
        case Items(), Items() if before.items[0][0].isdigit() and re.match(r"(?!1\D)\d", after.items[0]):
            return [replace(before, items=before.items + after.items)]
        case Paragraph(), Paragraph() if after.text[0].islower() and before.text[-1] not in ".:!?":
            return [replace(before, text=f"{before.text} {after.text}")]
    return []


def _stretch(stretch: Stretch) -> Iterator[Block]:
    prose: list[Cell] = []
    for rows in _runs(_rows(stretch.spans)):
        if len(rows) > 1:
            yield from _prose(prose, stretch.page)
            yield from tabulate(_grid(rows), stretch.page)
            prose = []
        elif all(len(cell) == 1 for cell in rows[0]):
            prose.append([replace(rows[0][0][0], text=" ".join(cell[0].text for cell in rows[0]))])
        else:
            prose += rows[0]
    yield from _prose(prose, stretch.page)


def _rows(spans: list[Span]) -> list[Row]:
    rows: list[Row] = []
    for span in spans:
        cell = rows[-1][-1] if rows else []
        if cell and _is_beside(cell, span):
            # Lines over a first cell that reach above its neighbour are the text that leads into the table.
            above = sum(line.y > span.y + span.size / 2 for line in cell)
            if len(rows[-1]) == 1 and above > len(cell) / 2 - 0.5:
                rows[-1:] = [[cell[:above]], [cell[above:]]] if above < len(cell) else rows[-1:]
            rows[-1].append([span])
        elif cell and (wrapped := _cell_above(rows[-1], span)):
            wrapped.append(span)
        else:
            rows.append([[span]])
    return rows


def _is_beside(cell: Cell, span: Span) -> bool:
    is_level = cell[-1].y - span.size / 2 < span.y < cell[0].y + span.size * 1.5
    return is_level and span.left > cell[-1].right and sum(len(line.text) for line in cell) < MAX_CELL_CHARS


def _cell_above(row: Row, span: Span) -> Cell | None:
    """The cell that this span is the next line of. Under the first of several, it starts the next row."""
    for cell in row[1:] or row:
        last = cell[-1]
        is_under = span.left < last.right and last.left < span.right and (len(row) == 1 or span.left > row[0][0].right)
        if is_under and last.size / 2 < last.y - span.y < last.size * LEADING:
            return cell
    return None


def _runs(rows: list[Row]) -> list[list[Row]]:
    """Each table's rows together, and every other row alone."""
    runs: list[list[Row]] = []
    for row, following in zip(rows, [*rows[1:], []], strict=False):
        if runs and len(top := runs[-1][0]) > 1:
            last = runs[-1][-1]
            is_near = 0 < min(cell[-1].y for cell in last) - row[0][0].y < row[0][0].size * 3.5
            is_narrow = len(following) > 1 and max(line.right for line in row[0]) < top[1][0].left
            if is_near and (len(row) > 1 or is_narrow):
                runs[-1].append(row)
                continue
        runs.append([row])
    return runs


def _grid(rows: list[Row]) -> Iterator[list[str]]:
    columns = [cell[0] for cell in max(rows, key=len)]
    for row in rows:
        texts = [""] * len(columns)
        for place, cell in enumerate(row):
            if len(row) < len(columns):
                shared = [min(column.right, cell[0].right) - max(column.left, cell[0].left) for column in columns]
                place = shared.index(max(shared))
            texts[place] += " " + _run_on(line.text for line in cell)
        yield texts


def _prose(cells: list[Cell], page: int) -> Iterator[Block]:
    items: list[str] = []
    indent = 0.0
    for first, text in (paragraph for cell in cells for paragraph in _paragraphs(cell)):
        is_under = bool(items) and first.left > indent + first.size / 2
        text = _BULLET.sub("- ", text)
        if is_under:
            items[-1] += f"\n  {text}"
        elif MARKER.match(text):
            items.append(text)
            indent = first.left
        else:
            yield from [Items(items, page)] if items else []
            yield Paragraph(text, page)
            items = []
    yield from [Items(items, page)] if items else []


def _paragraphs(cell: Cell) -> Iterator[tuple[Span, str]]:
    edge = max(line.right for line in cell)
    first, parts = cell[0], [cell[0].text]
    for before, line in pairwise(cell):
        # The next word would have fitted, so the line was ended on purpose.
        word = (line.right - line.left) * (len(line.text.split()[0]) + 1) / len(line.text)
        is_ended = before.right + word * 1.3 < edge or len(before.text) < 30
        is_item = MARKER.match(line.text) and (is_ended or MARKER.match(first.text) or before.text[-1] in ".:")
        is_answer = MARKER.match(first.text) and before.text.endswith("?")
        if is_item or is_answer:
            yield first, _run_on(parts)
            first, parts = line, [line.text]
        else:
            parts.append(f"\n{line.text}" if is_ended and not line.text[0].islower() else line.text)
    yield first, _run_on(parts)


def _run_on(lines: Iterable[str]) -> str:
    """Joins lines. A hyphen between small letters only broke a word; any other is part of it, as in a part number."""
    text = "\0".join(lines).replace("\0\n", "\n")
    text = re.sub(r"(?<!\w)([^\W\d]+[a-zß-ÿ])-\0(?=[a-zß-ÿ])", r"\1", text)
    return re.sub(r"(?:(?<=\w-)|(?<=\w/))\0", "", text).replace("\0", " ")
