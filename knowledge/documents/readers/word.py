"""Word documents, as they read with tracked changes accepted."""

import io
import re
import zipfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from knowledge.documents.blocks import (
    MAX_COLUMNS,
    Block,
    Content,
    Heading,
    Items,
    Paragraph,
    Progress,
    Unreadable,
    check_length,
    raised,
    squeezed,
    tabulate,
)

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
MAX_UNPACKED_BYTES = 200 * 2**20
MAX_XML_BYTES = 50 * 2**20
# Word keeps an encrypted document in the container of its old format.
_OLD_CONTAINER = b"\xd0\xcf\x11\xe0"
_SIGNS = {f"{_W}tab": " ", f"{_W}br": "\n", f"{_W}cr": "\n", f"{_W}noBreakHyphen": "-"}
# The Symbol font's codes for the signs that manuals use.
_SYMBOLS = {
    "B1": "±",
    "B0": "°",
    "6D": "µ",
    "57": "Ω",
    "44": "Δ",
    "A3": "≤",
    "B3": "≥",
    "B4": "×",
    "BB": "≈",
    "2D": "-",
}
# A text box is saved twice, the second time for older programs.
_UNSEEN = {f"{_W}del", f"{_W}moveFrom", "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"}


def read(path: Path, filename: str, progress: Progress) -> Content:
    import docx

    data = path.read_bytes()
    if data.startswith(_OLD_CONTAINER):
        raise Unreadable("is encrypted, or in Word's old format. Save it as .docx with no password.")
    try:
        _check_unpacked(data)
        document = docx.Document(io.BytesIO(data))
        body = _Body(document)
        for element in _within(document.element.body, "w:p", "w:tbl"):
            body.add(element)
    except (Unreadable, RecursionError):
        raise
    except Exception as error:  # The zip, XML and package layers each raise their own.
        raise Unreadable("is broken, or not a Word document. Open it in Word and save it again as .docx.") from error
    has_notes = document.element.body.xpath(".//w:footnoteReference | .//w:endnoteReference")
    return Content(body.title, body.blocks, notes=["Footnotes and endnotes were not read."] if has_notes else [])


def _check_unpacked(data: bytes) -> None:
    # zipfile stops at the size that a part declares, so this can't be got around by lying.
    parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
    xml = sum(part.file_size for part in parts if "/media/" not in part.filename and "/embed" not in part.filename)
    if xml > MAX_XML_BYTES or sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
        limits = f"{MAX_UNPACKED_BYTES // 2**20} MB, or {MAX_XML_BYTES // 2**20} MB without its pictures"
        raise Unreadable(f"unpacks to over the limit of {limits}. Split it, or save it as PDF.")


class _Body:
    def __init__(self, document: Any) -> None:
        self.title = ""
        self.blocks: list[Block] = []
        self._chars = 0
        # Only Word knows where pages end. A file that it never laid out has none.
        self._page = 1 if document.element.body.xpath(".//w:lastRenderedPageBreak") else None
        self._styles = {style.get(f"{_W}styleId"): style for style in document.styles.element}
        self._numbering = [
            link.target_part.element
            for link in document.part.rels.values()
            if link.reltype.endswith("/relationships/numbering")
        ]
        self._counts: dict[str, dict[int, int]] = {}
        self._first_number = cache(self._look_up_first_number)

    def add(self, element: Any) -> None:
        if element.tag == f"{_W}p":
            self._add_paragraph(element)
        else:
            self.blocks += tabulate(self._grid(element), self._page)
            if self._page:
                self._page += len(element.xpath("./w:tr[.//w:lastRenderedPageBreak]"))

    def _add_paragraph(self, paragraph: Any) -> None:
        if self._page:
            self._page += len(paragraph.xpath(".//w:lastRenderedPageBreak"))
        text = _text(paragraph)
        check_length(chars := self._chars + len(text))
        self._chars = chars
        style = self._inherited(paragraph, "w:name").lower()
        if not text or style.startswith("toc "):
            return
        outline = self._inherited(paragraph, "w:pPr/w:outlineLvl")
        if style == "title":
            self.title = self.title or squeezed(text)
            self.blocks.append(Heading(0, squeezed(text)))
        elif named := re.fullmatch(r"heading (\d)", style):
            self.blocks.append(Heading(int(named[1]), squeezed(text)))
        elif outline.isdecimal() and int(outline) < 9:
            self.blocks.append(Heading(int(outline) + 1, squeezed(text)))
        elif marker := self._marker(paragraph):
            if not (self.blocks and isinstance(listing := self.blocks[-1], Items)):
                self.blocks.append(listing := Items([], self._page))
            if marker[0] == " " and listing.items:
                listing.items[-1] += f"\n{marker}{text}"
            else:
                listing.items.append(marker + text)
        else:
            self.blocks.append(Paragraph(text, self._page))

    def _inherited(self, paragraph: Any, path: str) -> str:
        """A property of the paragraph, else of its style or those that it is based on."""
        holder = paragraph
        for _ in range(10):
            if value := _value(holder, path):
                return value
            holder = self._styles.get(_value(holder, "w:pPr/w:pStyle") or _value(holder, "w:basedOn"))
            if holder is None:
                break
        return ""

    def _marker(self, paragraph: Any) -> str:
        listing = self._inherited(paragraph, "w:pPr/w:numPr/w:numId")
        if listing in ("", "0") or not self._numbering:
            return ""
        depth = min(int(self._inherited(paragraph, "w:pPr/w:numPr/w:ilvl") or 0), 8)
        counts = {level: count for level, count in self._counts.get(listing, {}).items() if level <= depth}
        self._counts[listing] = counts | {depth: counts.get(depth, 0) + 1}
        first = self._first_number(int(listing), depth)
        return "   " * depth + ("- " if first is None else f"{first + counts.get(depth, 0)}. ")

    def _look_up_first_number(self, listing: int, depth: int) -> int | None:
        """None for bullets."""
        find = self._numbering[0].xpath
        definition = f"w:abstractNum[@w:abstractNumId=../w:num[@w:numId={listing}]/w:abstractNumId/@w:val]"
        level = f"{definition}/w:lvl[@w:ilvl={depth}]"
        if find(f"string({level}/w:numFmt/@w:val)") in ("bullet", "none", ""):
            return None
        return int(find(f"string({level}/w:start/@w:val)") or 1)

    def _grid(self, table: Any) -> Iterator[list[str]]:
        above: list[str] = []
        for line in _within(table, "w:tr"):
            row = [""] * min(int(_value(line, "w:trPr/w:gridBefore") or 0), MAX_COLUMNS)
            for cell in _within(line, "w:tc"):
                is_merged = cell.tcPr is not None and cell.vMerge == "continue" and len(row) < len(above)
                text = above[len(row)] if is_merged else " ".join(map(_text, _within(cell, "w:p")))
                row += [text] * min(cell.grid_span, MAX_COLUMNS)
                self._chars += len(text) * cell.grid_span
            check_length(self._chars)
            yield (above := row)


def _within(element: Any, *tags: str) -> Iterator[Any]:
    """The outermost elements of these kinds, through whatever wraps them."""
    for child in element:
        if child.tag in map(_qualified, tags):
            yield child
        elif child.tag not in _UNSEEN:
            yield from _within(child, *tags)


def _value(element: Any, path: str) -> str:
    found = element.find(_qualified(path))
    return "" if found is None else found.get(f"{_W}val", "on")


@cache
def _qualified(path: str) -> str:
    return path.replace("w:", _W)


def _text(paragraph: Any) -> str:
    parts = []
    for run in _within(paragraph, "w:r"):
        if _value(run, "w:rPr/w:vanish") in ("on", "true", "1"):
            continue
        text = "".join(map(_characters, run))
        parts.append(raised(text) if _value(run, "w:rPr/w:vertAlign") == "superscript" else text)
        parts += [f"\n{_text(boxed)}\n" for boxed in _within(run, "w:p")]
    return "\n".join(filter(None, map(squeezed, "".join(parts).split("\n"))))


def _characters(part: Any) -> str:
    if part.tag == f"{_W}sym":
        code = part.get(f"{_W}char", "")[-2:].upper() if part.get(f"{_W}font") == "Symbol" else ""
        # Dropping an unknown sign would join its neighbours into another value.
        return _SYMBOLS.get(code, "\ufffd")
    return part.text or "" if part.tag == f"{_W}t" else _SIGNS.get(part.tag, "")
