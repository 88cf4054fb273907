"""Finds the headings: those that the outline names, larger type, and bold or numbered lines at the body's size."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from knowledge.documents.blocks import Heading
from knowledge.documents.readers.pdf.geometry import UNREAD, Grid, Line, Part, Sheet, body_size
from knowledge.documents.readers.pdf.hyphens import run_on
from knowledge.documents.readers.pdf.lines import BULLETS, MARKER, UNSPACED

MAX_LINES = 3
MAX_CHARS = 150
MAX_PLAIN_CHARS = 70
LARGER = 1.12
# The levels that one size of type has room for, by the depth of its numbers.
_LEVELS = 8
_NUMBERED = re.compile(rf"(\d{{1,2}}(?:\.\d{{1,2}})*)\.?(?: +[^\W\d]|[{UNSPACED}])")
# These are set like headings, but what follows them is still about the section's subject.
_LABEL = re.compile(
    r"\W*(?:warning|caution|danger|note|notice|important|attention|tip|warnung|achtung|vorsicht|hinweis|注意|警告)\W*$"
    r"|(?:warning|caution|danger|note|notice|important|tip) ?[:!]|(?:fig(?:ure)?|table|example|abb|[图表])\.? ?\d",
    re.I,
)


@dataclass(frozen=True)
class Bookmark:
    level: int
    text: str
    page: int


@dataclass(frozen=True)
class Stretch:
    """A sheet's parts between two headings."""

    sheet: Sheet
    parts: list[Part]


def with_headings(sheets: list[Sheet], outline: list[Bookmark]) -> Iterator[Heading | Stretch]:
    """The sheets' parts must be in reading order."""
    bookmarks: defaultdict[int, dict[str, Bookmark]] = defaultdict(dict)
    for bookmark in outline:
        bookmarks[bookmark.page][_letters(bookmark.text)] = bookmark
    pages, start = max((sheet.page for sheet in sheets), default=0), min(bookmarks, default=0)
    styles = _Styles(sheets, deepest=max((bookmark.level for bookmark in outline), default=0))
    for sheet in sheets:
        parts = sheet.parts
        is_cover = sheet.page == 1 and (start > 1 or (pages > 3 and styles.is_cover(sheet)))
        place = done = 0
        while place < len(parts):
            lines = _lines_from(parts, place)
            found = _bookmarked(lines, bookmarks[sheet.page], sheet)
            if lines and not found and not is_cover and not sheet.is_aside:
                found = styles.heading(parts, place)
            if found:
                level, taken = found
                yield Stretch(sheet, parts[done:place])
                yield Heading(level, run_on(line.text for line in lines[:taken]), sheet.page)
                done = place = place + taken
            else:
                place += 1
        yield Stretch(sheet, parts[done:])


def _lines_from(parts: list[Part], place: int) -> list[Line]:
    lines = []
    for part in parts[place : place + MAX_LINES]:
        if isinstance(part, Grid):
            break
        lines.append(part)
    return lines


def _letters(text: str) -> str:
    """Without its number, which an outline may have or lack."""
    return re.sub(r"^\d+", "", re.sub(r"\W", "", text.casefold()))


def _bookmarked(lines: list[Line], bookmarks: dict[str, Bookmark], sheet: Sheet) -> tuple[int, int] | None:
    for taken in range(1, len(lines) + 1) if bookmarks else ():
        if (letters := _letters("".join(line.text for line in lines[:taken]))) and letters in bookmarks:
            # The same words may stand earlier on the page, in a list or a table.
            if any(line.size > lines[0].size and _letters(line.text) == letters for line in sheet.lines):
                return None
            return bookmarks.pop(letters).level, taken
    return None


def _number(line: Line) -> tuple[int, ...]:
    numbered = _NUMBERED.match(line.text)
    return tuple(map(int, numbered[1].split("."))) if numbered else ()


class _Styles:
    """The document's type. A heading that the outline doesn't name ranks under all that it does."""

    def __init__(self, sheets: list[Sheet], deepest: int) -> None:
        lines = [line for sheet in sheets for line in sheet.lines]
        self.deepest = deepest
        self.body = body_size(lines)
        # A page of little else than a heading and a table has its body size in the table.
        if self.body > 12.5 and sum(len(line.text) for line in lines if line.size == self.body) < 60:
            self.body = min(11, *(line.size for line in lines))
        self.sizes = sorted({round(line.size) for line in lines if line.size > self.body * LARGER}, reverse=True)
        self.numbers = {_number(line) for line in lines if len(line.text) < MAX_PLAIN_CHARS}
        self.shallowest: dict[int, int] = {}
        for line in lines:
            if number := _number(line):
                size = round(line.size)
                self.shallowest[size] = min(len(number), self.shallowest.get(size, _LEVELS))

    def is_cover(self, sheet: Sheet) -> bool:
        small = [line for line in sheet.lines if line.size <= self.body * LARGER]
        letters = sum(len(line.text) for line in small)
        is_titles = len(sheet.lines) - len(small) > 1 and not any(line.text.endswith((".", "。")) for line in small)
        return len(sheet.lines) == len(sheet.parts) and letters < (200 if is_titles else 20)

    def heading(self, parts: list[Part], place: int) -> tuple[int, int] | None:
        """The level of the heading that starts here, and how many lines it has."""
        lines = _lines_from(parts, place)
        first, taken = lines[0], 1
        is_large = first.size > self.body * LARGER
        while (is_large or first.is_bold) and taken < len(lines) and _wraps(lines[taken - 1], lines[taken]):
            taken += 1
        text = " ".join(line.text for line in lines[:taken])
        if len(text) > MAX_CHARS or text.endswith((".", ",", "。", "，", ";", "；")) or _LABEL.match(text):
            return None
        # A lone letter is an icon, such as the "i" beside a note.
        if not re.search(r"[^\W\d]", text) or (len(text) == 1 and text.isascii()):
            return None
        if text[0] in BULLETS or text.startswith("- ") or UNREAD in text:
            return None
        before = parts[place - 1] if place else None
        if isinstance(before, Line) and (is_large or first.is_bold) and _wraps(before, first):
            return None
        depth = min(len(_number(first)), _LEVELS - 1)
        if is_large:
            rank = self.sizes.index(round(first.size))
            return self.deepest + rank * _LEVELS + (depth or self.shallowest.get(round(first.size), 1)), taken
        after = parts[place + taken] if place + taken < len(parts) else None
        if first.size < self.body * 0.94 or not self._stands_out(first, text, before, after):
            return None
        return self.deepest + len(self.sizes) * _LEVELS + (depth or _LEVELS), taken

    def _stands_out(self, line: Line, text: str, before: Part | None, after: Part | None) -> bool:
        number = _number(line)
        if line.is_bold and len(number) > 1:
            return True
        if len(text) > MAX_PLAIN_CHARS or text.endswith((":", "!", "：")) or after is None:
            return False
        if isinstance(after, Line):
            runs_on = after.text[0].islower() and not MARKER.match(after.text)
            if runs_on or after.size > line.size * LARGER:
                return False
        above = line.box.top - before.box.bottom if before else line.size * 9
        is_spaced = above < -line.size or above > max(line.size * 0.55, after.box.top - line.box.bottom - 1)
        is_step = bool(MARKER.match(text)) and isinstance(after, Line) and bool(MARKER.match(after.text))
        # "Torque: 27 Nm" in bold is a value, and a title is no place for it.
        if is_step or re.search(r"[，。]|[:=] ?\S*\d|\d ?(?:Nm|mm|bar|psi|kg|rpm|°)", text):
            return False
        if line.is_bold:
            is_last = isinstance(after, Grid) or not after.is_bold or bool(_number(after) or number)
            return is_last and (is_spaced or (isinstance(before, Line) and before.text.endswith(".")))
        if (
            line.is_italic
            and isinstance(after, Line)
            and not after.is_italic
            and len(text) < after.width / after.size * 1.4
        ):
            return is_spaced and text[0].isupper() and after.y - line.y < line.size * 1.8
        if len(number) > 1:
            siblings = {(*number[:-1], number[-1] + step) for step in (-1, 1)}
            is_listed = isinstance(after, Line) and len(_number(after)) == len(number)
            # "2.1 bar" and "2.1 L of oil" are values.
            is_titled = bool(re.match(r"[\d.]+ *[^\W\da-z][^\W\d]", text))
            return is_spaced and is_titled and bool(siblings & self.numbers) and not is_listed
        is_capitals = sum(map(str.isupper, text)) == sum(map(str.isalpha, text)) and bool(
            re.fullmatch(r"(\d+\.? )?[^\W\d_]{3,}[^\d_=(]{2,}", text)
        )
        is_over_text = isinstance(after, Grid) or not after.text.isupper()
        return is_capitals and is_spaced and is_over_text


def _wraps(line: Line, following: Line) -> bool:
    is_alike = abs(following.size - line.size) < 0.3 and following.is_bold == line.is_bold
    return is_alike and 0 < following.y - line.y < line.size * 1.5 and not following.text[0].isdigit()
