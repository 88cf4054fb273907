"""PDF files. They hold only placed letters and lines, so headings, paragraphs, lists and tables are inferred.

`pages` reads each page into words, by `text_layer` or `ocr`, and takes out its `ruled_tables`. Then `furniture` drops
headers and footers, `columns` gives the reading order and finds `aligned_tables`, and `headings` and `paragraphs` make
the blocks.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from knowledge.documents.blocks import Block, Content, Items, Progress, Table, Unreadable, as_text
from knowledge.documents.readers.pdf.columns import in_reading_order
from knowledge.documents.readers.pdf.furniture import without_furniture
from knowledge.documents.readers.pdf.geometry import UNREAD, Grid
from knowledge.documents.readers.pdf.headings import with_headings
from knowledge.documents.readers.pdf.hyphens import Spelling
from knowledge.documents.readers.pdf.paragraphs import make_blocks
from knowledge.documents.readers.pdf.warnings import Trouble


def read(path: Path, filename: str, progress: Progress) -> Content:
    # PDFium and pdfplumber are slow to load, and every command imports the table of readers.
    from knowledge.documents.readers.pdf.pages import read_pages

    pdf = read_pages(path, progress)
    sheets = without_furniture(pdf.sheets)
    for sheet in sheets:
        sheet.parts = in_reading_order(sheet)
        if any(isinstance(part, Grid) and part.is_doubtful for part in sheet.parts):
            pdf.warnings.add(Trouble.TABLE, sheet.page)
        if any(line.text == UNREAD and line.width > line.size * 2 for line in sheet.lines):
            pdf.warnings.add(Trouble.SIGNS, sheet.page)
    blocks = make_blocks(with_headings(sheets, pdf.outline))
    spelling = Spelling(map(as_text, blocks))
    blocks = [_respelled(block, spelling.mend) for block in blocks]
    for block in blocks:
        if block.page and UNREAD in as_text(block):
            pdf.warnings.add(Trouble.SIGNS, block.page)
    blocks = [block for block in blocks if as_text(block).strip(f"{UNREAD}|- \n")]
    notes = pdf.warnings.notes()
    if notes and not blocks:
        raise Unreadable(f"has no text that can be read. {notes[0]}")
    return Content(pdf.title, blocks, notes=notes, ocr_pages=pdf.warnings.pages[Trouble.OCR])


def _respelled(block: Block, mend: Callable[[str], str]) -> Block:
    match block:
        case Items(items):
            return replace(block, items=[mend(item) for item in items])
        case Table(header, rows):
            return replace(block, header=[mend(cell) for cell in header], rows=[[mend(c) for c in row] for row in rows])
        case _:
            return replace(block, text=mend(block.text))
