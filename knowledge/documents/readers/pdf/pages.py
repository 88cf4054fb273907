"""Opens a PDF and reads it page by page into sheets, by OCR where a page has no usable text."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import pypdfium2 as pdfium
from pypdfium2 import raw

from knowledge.documents.blocks import Progress, Unreadable, check_length, squeezed
from knowledge.documents.readers.pdf.drawings import Marks, annotated_marks, has_typed_annotations
from knowledge.documents.readers.pdf.furniture import is_in_margin, side_tabs
from knowledge.documents.readers.pdf.geometry import UNREAD, Ink, Part, Sheet, around
from knowledge.documents.readers.pdf.headings import Bookmark
from knowledge.documents.readers.pdf.lines import join_words, with_fractions, with_icons, with_upright_headers
from knowledge.documents.readers.pdf.pictures import Picture
from knowledge.documents.readers.pdf.ruled_tables import take_tables
from knowledge.documents.readers.pdf.text_layer import read_page
from knowledge.documents.readers.pdf.warnings import Trouble, Warnings

MAX_PAGES = 5000
# PDFium keeps every picture and font that it has loaded until the file is closed, so it is opened again this often.
BYTES_AT_ONCE = 20 * 2**20
PAGES_AT_ONCE = 50
MAX_ICONS = 500
OCR_DPI = 200
OCR_PIXELS = 8_000_000
_FILE_NAME = re.compile(r"\.\w{3,4}$|^untitled|^\(?anonymous", re.I)


@dataclass
class Pdf:
    title: str
    outline: list[Bookmark]
    sheets: list[Sheet] = field(default_factory=list)
    warnings: Warnings = field(default_factory=Warnings)


def read_pages(path: Path, progress: Progress) -> Pdf:
    try:
        with closing(pdfium.PdfDocument(path)) as document:
            if (total := len(document)) > MAX_PAGES:
                raise Unreadable(f"has over {MAX_PAGES:,} pages. Split it into smaller files.")
            pdf = Pdf(_title(document), list(_outline(document)))
        step = max(1, min(PAGES_AT_ONCE, total * BYTES_AT_ONCE // path.stat().st_size))
        chars = 0
        for start in range(0, total, step):
            with closing(pdfium.PdfDocument(path)) as document:
                for number in range(start + 1, min(start + step, total) + 1):
                    if ink := _ink(document, number, pdf.warnings):
                        check_length(chars := chars + sum(len(word.text) + 1 for word in ink.words))
                        pdf.sheets += _sheets(ink, number, pdf.warnings)
                    progress(number, total)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise Unreadable("is encrypted. Save a copy with no password, and ingest that.") from error
        raise Unreadable("is broken, or not a PDF. Export or download it again.") from error
    return pdf


def _title(document: pdfium.PdfDocument) -> str:
    try:
        title = squeezed(re.sub(r"[\0-\x1f]", " ", document.get_metadata_value("Title")))
    except UnicodeDecodeError:
        return ""
    return "" if _FILE_NAME.search(title) else title


def _outline(document: pdfium.PdfDocument) -> Iterator[Bookmark]:
    for entry in document.get_toc():
        if (place := entry.get_dest()) and (index := place.get_index()) is not None:
            try:
                yield Bookmark(entry.level + 1, squeezed(entry.get_title()), index + 1)
            except UnicodeDecodeError:
                continue


def _ink(document: pdfium.PdfDocument, number: int, warnings: Warnings) -> Ink | None:
    try:
        with closing(document[number - 1]) as page:
            marks = annotated_marks(page)
            if not has_typed_annotations(page):
                return _read(page, marks, number, warnings)
            # A correction may be typed on the page as a comment. This prints it on the copy in memory.
            raw.FPDFPage_Flatten(page.raw, raw.FLAT_NORMALDISPLAY)
        with closing(document[number - 1]) as page:
            return _read(page, marks, number, warnings)
    except pdfium.PdfiumError:
        warnings.add(Trouble.BROKEN, number)
        return None


def _read(page: pdfium.PdfPage, marks: Marks, number: int, warnings: Warnings) -> Ink:
    ink = read_page(page, marks)
    is_scan = _is_scan(page, ink)
    if is_scan or ink.garbled:
        known = len(ink.words)
        _read_by_ocr(page, ink, is_scan)
        found = ink.words[known:]
        boxes = [word.box_at(0).grown(2) for word in found]
        ink.words += [word for word in ink.garbled if not any(box.meets(word.box_at(0)) for box in boxes)]
        if all(word.text == UNREAD for word in found):
            warnings.add(Trouble.UNREAD if found or ink.garbled else Trouble.NO_TEXT, number)
            if not ink.garbled:
                del ink.words[known:]
    elif not ink.from_ocr and any(picture.area > ink.box.area * 0.1 for picture in ink.pictures):
        warnings.add(Trouble.PICTURES, number)
    if ink.from_ocr:
        warnings.add(Trouble.OCR, number)
    if ink.has_struck_text:
        warnings.add(Trouble.STRUCK, number)
    warnings.leave_out(ink.watermarks, number)
    return ink


def _is_scan(page: pdfium.PdfPage, ink: Ink) -> bool:
    """A scan may have a little text of its own: a header, a page number or a stamp."""
    if ink.from_ocr or not ink.box.area:
        return False
    shown = ink.box.turned(ink.upright)
    letters = sum(len(word.text) for word in ink.words if not is_in_margin(word.box_at(ink.upright), shown))
    covered = sum(picture.area for picture in ink.pictures) / ink.box.area
    if not covered or letters > (400 if covered > 0.8 else 150):
        return False
    if covered > 0.8 or not ink.words:
        return True
    # A photograph with its caption needs no OCR. A scan is mostly blank paper.
    pictured = _picture(page, ink, 0.5).part(max(ink.pictures, key=lambda box: box.area))
    return covered > 0.1 and pictured.is_paper


def _picture(page: pdfium.PdfPage, ink: Ink, scale: float) -> Picture:
    scale = min(scale, (OCR_PIXELS / ink.box.area) ** 0.5, 8000 / max(ink.box.width, ink.box.height))
    with closing(page.render(scale=scale, rotation=-page.get_rotation() % 360, grayscale=True)) as bitmap:
        return Picture(bitmap.to_numpy().reshape(bitmap.height, bitmap.width).copy(), ink.box)


def _read_by_ocr(page: pdfium.PdfPage, ink: Ink, is_scan: bool) -> None:
    # OpenCV and the models take a second and 200 MB to load, and most files need neither.
    from knowledge.documents.readers.pdf.ocr import read_picture

    wanted = ink.box if is_scan else around(word.box_at(0).grown(word.size) for word in ink.garbled)
    read_picture(_picture(page, ink, OCR_DPI / 72).part(wanted), ink)


def _sheets(ink: Ink, number: int, warnings: Warnings) -> list[Sheet]:
    """A sheet for each direction that the page's text runs in, the upright one first."""
    grids, words = take_tables(ink)
    by_turn = defaultdict(list)
    for word in with_upright_headers(words, ink.upright):
        by_turn[word.turn].append(word)
    turns = sorted({*by_turn, *grids}, key=lambda turn: (turn - ink.upright) % 4)
    sheets = []
    for turn in turns:
        box = ink.box.turned(turn)
        rules = [rule for rule in (rule.turned(turn) for rule in ink.rules) if not rule.height]
        symbols = [symbol.turned(turn) for symbol in ink.symbols[:MAX_ICONS]]
        lines = join_words(with_fractions(with_icons(by_turn[turn], symbols), rules))
        inner = [line for line in lines if not is_in_margin(line.box, box)]
        # A blank page may still have its side tab.
        is_sole = len(turns) == 1 and (bool(inner) or len(lines) > 2)
        is_main = turn == ink.upright or is_sole or len(inner) > 2 or bool(grids.get(turn))
        tabs = side_tabs(lines, box) if is_main else [line for line in lines if line not in inner]
        warnings.leave_out([line.text for line in tabs if line.text != UNREAD], number)
        parts: list[Part] = [*(line for line in lines if line not in tabs), *grids.get(turn, [])]
        sheets.append(Sheet(number, box, parts, rules, ink.from_ocr, is_aside=not is_main))
    return sheets
