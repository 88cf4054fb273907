"""Word documents, as they read with tracked changes accepted and without their struck and hidden text."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from core.text import counted, one_line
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
    squeezed,
)
from knowledge.documents.readers import grids, runs
from knowledge.documents.readers.equations import fraction, from_omml
from knowledge.documents.readers.grids import Cell
from knowledge.documents.readers.runs import GAP, Position, Run
from knowledge.documents.readers.word_package import M, Numbering, Package, Styles, W, is_on, number, qualified, value

# Word keeps an encrypted document in the container of its old format.
_OLD_CONTAINER = b"\xd0\xcf\x11\xe0"
_SIGNS = {f"{W}tab": " ", f"{W}ptab": " ", f"{W}br": "\n", f"{W}cr": "\n", f"{W}noBreakHyphen": "-"}
_DELETED = {f"{W}del", f"{W}moveFrom"}
# A text box is saved twice, the second time for older programs.
_UNSEEN = {"{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback", f"{W}pPr", f"{W}rPr", f"{W}rt"}
_DINGBATS = {("Wingdings", 0xFC): "✓", ("Wingdings", 0xFB): "✗", ("Wingdings", 0xFE): "☑", ("Wingdings", 0xA8): "☐"}
_DINGBATS |= {("Wingdings", 0xE0): "→", ("Wingdings", 0x6C): "●", ("Wingdings 2", 0x50): "✓"}
# Dropping what can't be read would join its neighbours into another value.
_UNKNOWN = "\ufffd"
_POSITIONS: dict[str, Position] = {"superscript": "raised", "subscript": "lowered"}
_FRACTION_FIELD = re.compile(r"\s*EQ\s+\\f\s*\(([^,;]*)[,;]([^()]*)\)\s*", re.I)


def read(path: Path, filename: str, progress: Progress) -> Content:
    with path.open("rb") as file:
        if file.read(len(_OLD_CONTAINER)) == _OLD_CONTAINER:
            raise Unreadable("is encrypted, or in Word's old format. Save it as .docx with no password.")
    try:
        with zipfile.ZipFile(path) as archive:
            package = Package.open(archive)
        [body] = package.document.iterchildren(f"{W}body")
    except (Unreadable, MemoryError):
        raise
    except Exception as error:  # The zip, compression and XML layers each raise their own.
        raise Unreadable("is broken, or not a Word document. Open it in Word and save it again as .docx.") from error
    return _Reader(package, body).content()


@dataclass
class _Line:
    """A paragraph, read but not yet a block."""

    runs: list[Run] = field(default_factory=list)
    boxes: list[Any] = field(default_factory=list)
    label: tuple[int, str] | None = None


class _Reader:
    def __init__(self, package: Package, body: Any) -> None:
        self._body, self._styles = body, Styles(package.styles)
        self._numbering = Numbering(package.numbering, self._styles)
        self._notes = {
            (kind, note.get(f"{W}id")): note
            for kind, part in (("footnote", package.footnotes), ("endnote", package.endnotes))
            for note in (() if part is None else part)
        }
        self._marks: dict[str, int] = {"footnote": 0, "endnote": 0}
        self._cited: list[tuple[str, Any]] = []
        # The instructions of the open fields. None once a field's result has begun.
        self._fields: list[str | None] = []
        self._struck: list[str] = []
        self._hidden: list[str] = []
        self._unread: list[str] = []
        self._is_leaving_out = False
        self._title, self._chars = "", 0
        self._blocks: list[Block] = []
        # Only Word knows where pages end. A file that it never laid out has none.
        self._page = None if body.find(f".//{W}lastRenderedPageBreak") is None else 1
        self._body_size = runs.commonest_size(
            self._look(run, self._styles.id_of(paragraph), run.findtext(f"{W}t") or "")
            for paragraph in body.findall(f"{W}p")[:2000]
            for run in paragraph.iterchildren(f"{W}r")
        )

    def content(self) -> Content:
        self._add_all(self._body)
        self._add_notes()
        notes = runs.left_out("struck or deleted", self._struck) + runs.left_out("hidden", self._hidden)
        if self._unread:
            places = "; ".join(list(dict.fromkeys(self._unread))[:10])
            amount = counted(len(self._unread), "symbol or embedded object", "symbols or embedded objects")
            notes.append(f"{amount} could not be read, and show as {_UNKNOWN}: {places}. Try the file as PDF.")
        return Content(self._title, runs.ranked(self._blocks), notes=notes)

    def _add_all(self, holder: Any) -> None:
        for element, line in self._lines(holder):
            if line:
                self._add_paragraph(element, line)
                for box in line.boxes:
                    self._add_all(box)
                continue
            self._add_notes()
            if _is_layout(element):
                for cell in (cell for row in _rows(element) for cell in _within(row, "w:tc")):
                    self._add_all(cell)
            else:
                self._blocks += grids.table(self._grid(element), self._page)
                if self._page:
                    self._page += sum(row.find(f".//{W}lastRenderedPageBreak") is not None for row in _rows(element))

    def _lines(self, holder: Any) -> Iterator[tuple[Any, _Line | None]]:
        """Each paragraph with its line, and each table with None."""
        line, last = _Line(), None
        for element in _within(holder, "w:p", "w:tbl", "w:altChunk"):
            if element.tag == f"{W}tbl":
                if line.runs:
                    yield last, line
                line = _Line()
                yield element, None
                continue
            style_id, last = self._styles.id_of(element), element
            if element.tag == f"{W}altChunk":
                line.runs.append(Run(self._unknown()))
            self._read_runs(element, style_id, line)
            # Where a paragraph's mark is deleted or hidden, the next paragraph goes on in the same line.
            mark = self._styles.of_run(element.find(qualified("w:pPr/w:rPr")), style_id)
            if "del" not in mark and "moveFrom" not in mark and not is_on(mark.get("vanish")):
                line.label = self._numbering.next_label(element)
                yield element, line
                line = _Line()
            elif "del" not in mark and "moveFrom" not in mark:
                line.runs.append(Run(GAP))
        if line.runs:
            yield last, line

    def _add_paragraph(self, paragraph: Any, line: _Line) -> None:
        if self._page:
            self._page += len(paragraph.findall(f".//{W}lastRenderedPageBreak"))
        text, names = runs.joined(line.runs), self._styles.names(paragraph)
        check_length(chars := self._chars + len(text))
        self._chars = chars
        if not text or re.match(r"toc ?(\d|heading)", names[0]):
            return
        depth, label = line.label or (0, "")
        labelled = f"{label} {text}" if label.strip("-") else text
        outline = number(self._styles.of_paragraph(paragraph, "w:pPr/w:outlineLvl"), -1)
        named = next(filter(None, (re.fullmatch(r"heading ?(\d)", name) for name in names)), None)
        block: Block | None = None
        if names[0] == "title":
            self._title = self._title or squeezed(text)
            block = Heading(0, squeezed(text))
        elif 0 <= outline < 9 or (named and outline < 0):
            block = Heading(outline + 1 if outline >= 0 or not named else int(named[1]), squeezed(labelled))
        elif (not label or re.match(r"\d+\.\d", label)) and "caption" not in names:
            block = runs.heading_by_look(labelled, line.runs, self._body_size)
        if block or not label:
            # A footnote follows the paragraph, list or table that cites it, and so stays in its section.
            self._add_notes(keep=sum(run.position == "footnote" for run in line.runs))
            self._blocks.append(block or Paragraph(text, self._page))
            return
        if not (self._blocks and isinstance(listing := self._blocks[-1], Items)):
            self._blocks.append(listing := Items([], self._page))
        item = f"{'   ' * depth}{label} {text}"
        if depth and listing.items:
            listing.items[-1] += f"\n{item}"
        else:
            listing.items.append(item)

    def _add_notes(self, keep: int = 0) -> None:
        """The last `keep` are cited by the block that comes next."""
        end = max(len(self._cited) - keep, 0)
        due, later = self._cited[:end], self._cited[end:]
        for mark, note in due:
            if text := self._text(note)[0]:
                self._blocks.append(Paragraph(f"{runs.as_line([Run(mark, 'raised')])} {text}".strip(), self._page))
        # Notes that a note cites are dropped here: they could cite each other without end.
        self._cited = later

    def _text(self, holder: Any) -> tuple[str, bool]:
        """All of a cell or a note on one line, and whether it is bold throughout."""
        parts: list[str] = []
        is_bold = True
        for element, line in self._lines(holder):
            if not line:
                parts += map(grids.in_cell, grids.table(self._grid(element)))
                continue
            if text := runs.as_line(line.runs):
                parts.append(f"{re.sub('^-$', '•', line.label[1])} {text}" if line.label else text)
            elif line.label and line.label[1] != "-" and not line.runs:
                # A column of step numbers is often a list of empty paragraphs.
                parts.append(line.label[1])
            parts += [self._text(box)[0] for box in line.boxes]
            is_bold = is_bold and all(run.is_bold for run in line.runs if run.text.strip())
        return squeezed(" ".join(parts)), is_bold

    def _grid(self, table: Any) -> Iterator[list[Cell]]:
        above: list[Cell] = []
        for line in _rows(table):
            if value(line, "w:trPr/w:del"):
                self._struck.append(_all_text(line))
                continue
            row = [Cell() for _ in range(min(number(value(line, "w:trPr/w:gridBefore")), MAX_COLUMNS))]
            for element in _within(line, "w:tc"):
                if value(element, "w:tcPr/w:vMerge") in ("on", "continue") and len(row) < len(above):
                    cell = above[len(row)]
                elif value(element, "w:tcPr/w:hMerge") in ("on", "continue") and row:
                    cell = row[-1]
                else:
                    text, is_bold = self._text(element)
                    cell = Cell(text, is_on(value(line, "w:trPr/w:tblHeader")), is_bold)
                span = min(max(number(value(element, "w:tcPr/w:gridSpan")), 1), MAX_COLUMNS)
                row += [cell] * span
                self._chars += len(cell.text) * span
            check_length(self._chars)
            yield (above := row)

    def _read_runs(self, holder: Any, style_id: str, line: _Line) -> None:
        for element in holder:
            if element.tag in (f"{M}oMath", f"{M}oMathPara"):
                if element.getprevious() is not None and element.getprevious().tag == element.tag:
                    line.runs.append(Run("\n"))
                line.runs.append(Run(from_omml(element, lambda part: self._math_text(part, style_id))))
            elif element.tag == f"{W}r":
                if not self._is_left_out(element, style_id):
                    self._read_run(element, style_id, line)
            elif element.tag == f"{W}del":
                self._struck.append(_all_text(element))
            elif element.tag == f"{W}fldSimple" and not _all_text(element):
                line.runs.append(Run(self._field_text(element.get(f"{W}instr", ""))))
            elif _is_seen(element):
                self._read_runs(element, style_id, line)

    def _read_run(self, run: Any, style_id: str, line: _Line) -> None:
        for part in run:
            if part.tag == f"{W}fldChar":
                line.runs.append(Run(self._turn_field(part.get(f"{W}fldCharType"))))
            elif self._fields and any(instruction is not None for instruction in self._fields):
                if self._fields[-1] is not None and part.tag == f"{W}instrText":
                    self._fields[-1] += part.text or ""
            elif part.tag in (f"{W}footnoteReference", f"{W}endnoteReference"):
                line.runs.append(Run(self._cite(part), "footnote"))
            elif part.tag == f"{W}ruby":
                self._read_runs(part, style_id, line)
            elif part.tag == f"{W}t" or part.tag in _SIGNS:
                line.runs.append(
                    self._look(run, style_id, _SIGNS.get(part.tag) or (part.text or "").replace("\n", " "))
                )
            elif part.tag == f"{W}sym":
                line.runs.append(replace(self._look(run, style_id, ""), text=self._symbol(part)))
            elif part.tag == f"{W}object" and part.find(f".//{W}txbxContent") is None:
                is_picture = any(re.match("PBrush|Paint|Visio|Photo", inner.get("ProgID", "")) for inner in part)
                line.runs.append(Run(GAP if is_picture else self._unknown()))
            elif len(part) and _is_seen(part):
                line.runs.append(Run(GAP))
                line.boxes += _within(part, "w:txbxContent")

    def _look(self, run: Any, style_id: str, text: str) -> Run:
        look = self._styles.of_run(run.find(f"{W}rPr"), style_id)
        if look.get("font") == "Symbol":
            text = runs.from_symbol_font(text)
        elif look.get("font", "").startswith(("Wingdings", "Webdings")):
            text = "".join(
                sign if sign.isspace() else _DINGBATS.get((look["font"], ord(sign) % 256), _UNKNOWN) for sign in text
            )
        position = _POSITIONS.get(look.get("vertAlign", ""), "")
        # Some raise a short run by hand. The shift is in half points.
        if not position and abs(shift := number(look.get("position", ""))) >= 5 and len(text.strip()) <= 2:
            position = "raised" if shift > 0 else "lowered"
        script = "Cs" if is_on(look.get("rtl")) or is_on(look.get("cs")) else ""
        size = look.get(f"sz{script}") or look.get("sz", "")
        points = number(size.removesuffix("pt")) if size.endswith("pt") else number(size, 20) / 2
        return Run(text, position, is_on(look.get(f"b{script}")) or is_on(look.get("b")), points)

    def _is_left_out(self, run: Any, style_id: str) -> bool:
        look = self._styles.of_run(run.find(f"{W}rPr"), style_id)
        is_struck, is_hidden = is_on(look.get("strike")) or is_on(look.get("dstrike")), is_on(look.get("vanish"))
        was_leaving_out, self._is_leaving_out = self._is_leaving_out, is_struck or is_hidden
        if not self._is_leaving_out:
            return False
        kept, text = self._struck if is_struck else self._hidden, _all_text(run)
        # Word splits a phrase into runs at will.
        if was_leaving_out and kept and run.getprevious() is not None and run.getprevious().tag == run.tag:
            kept[-1] += text
        else:
            kept.append(text)
        for turn in run.iterchildren(f"{W}fldChar"):
            self._turn_field(turn.get(f"{W}fldCharType"))
        return True

    def _math_text(self, element: Any, style_id: str) -> str | None:
        if element.tag in _DELETED or element.find(f"{element.tag}Pr/{M}ctrlPr/{W}del") is not None:
            return ""
        if element.tag not in (f"{M}r", f"{W}r"):
            return None
        if element.find(f"{W}del") is not None or self._is_left_out(element, style_id):
            return ""
        return _all_text(element)

    def _turn_field(self, turn: str) -> str:
        if turn == "begin":
            self._fields.append("")
        elif self._fields and turn == "separate":
            self._fields[-1] = None
        elif self._fields and (instruction := self._fields.pop()):
            return self._field_text(instruction)
        return ""

    def _field_text(self, instruction: str) -> str:
        """Of a field that Word draws anew each time, and so stores no result for."""
        if found := _FRACTION_FIELD.fullmatch(instruction):
            return fraction(found[1], found[2])
        if found := re.match(r'\s*SYMBOL\s+(\d{2,3})\s+\\f\s*"?Symbol', instruction, re.I):
            return runs.from_symbol_font(chr(int(found[1])))
        return self._unknown() if re.match(r"\s*(EQ|SYMBOL)\b", instruction, re.I) else ""

    def _cite(self, reference: Any) -> str:
        kind, mark = reference.tag.removeprefix(W).removesuffix("Reference"), ""
        if not is_on(reference.get(f"{W}customMarkFollows")):
            self._marks[kind] += 1
            mark = runs.list_number(self._marks[kind], "i" if kind == "endnote" else "1")
        if (note := self._notes.get((kind, reference.get(f"{W}id")))) is not None:
            self._cited.append((mark, note))
        # Two marks side by side are not one number.
        before = reference.getparent().getprevious()
        return f",{mark}" if mark and before is not None and before.find(reference.tag) is not None else mark

    def _symbol(self, symbol: Any) -> str:
        font, code = symbol.get(f"{W}font"), symbol.get(f"{W}char", "")
        if not re.fullmatch("[0-9A-Fa-f]{2,4}", code):
            return self._unknown()
        if font == "Symbol":
            return runs.from_symbol_font(chr(int(code[-2:], 16)))
        return _DINGBATS.get((font, int(code[-2:], 16))) or self._unknown()

    def _unknown(self) -> str:
        heading = next((block.text for block in reversed(self._blocks[-500:]) if isinstance(block, Heading)), "")
        places = [f"page {self._page}" if self._page else "", f"under “{one_line(heading, 60)}”" if heading else ""]
        self._unread.append(", ".join(filter(None, places)) or "under no heading")
        return _UNKNOWN


def _all_text(element: Any) -> str:
    return "".join(element.itertext(f"{W}t", f"{W}delText", f"{M}t", with_tail=False))


def _is_seen(element: Any) -> bool:
    is_placeholder = element.tag == f"{W}sdt" and is_on(value(element, "w:sdtPr/w:showingPlcHdr"))
    return element.tag not in _UNSEEN and element.tag not in _DELETED and not is_placeholder


def _within(element: Any, *tags: str) -> Iterator[Any]:
    """The outermost elements of these kinds, through whatever wraps them."""
    for child in element:
        if child.tag in map(qualified, tags):
            yield child
        elif _is_seen(child) or child.find(f"{W}sdtContent/{W}tc") is not None:
            yield from _within(child, *tags)


def _rows(table: Any) -> Iterator[Any]:
    return _within(table, "w:tr")


def _is_layout(table: Any) -> bool:
    """A table of one column is a frame around ordinary text."""
    return all(len(list(_within(row, "w:tc"))) <= 1 and not value(row, "w:trPr/w:del") for row in _rows(table))
