"""OCR takes a second or two a page, so each test checks several things."""

from pathlib import Path

import pytest
from reportlab import rl_config
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.platypus import Table

from knowledge.documents.blocks import Unreadable
from tests.support.typeset import drawn, flowed, lines, read, scan_of

FILES = Path(__file__).parent / "pdfs"
STORAGE = ["Store the pump between -25 °C and 40 °C.", "Tighten the drain plug to 27 Nm before you fill it."]


def storage(canvas):
    lines(canvas, ["Storage"], y=770, font="Helvetica-Bold", size=16)
    lines(canvas, STORAGE)


def test_only_the_scanned_page_is_read_by_ocr_and_its_chunks_are_marked():
    def typed(canvas):
        lines(canvas, ["Oil"], y=770, font="Helvetica-Bold", size=16)
        lines(canvas, ["Fill the gearbox with 1.4 L of oil."])

    found = read(drawn(typed, scan_of(drawn(storage), 180)))
    assert [(chunk.title, chunk.page, chunk.from_ocr) for chunk in found.chunks] == [
        ("Oil", 1, False),
        ("Storage", 2, True),
    ]
    assert found.chunks[1].text.split() == " ".join(STORAGE).split()
    assert found.notes == "The text of page 2 comes from OCR. Check its values against the page."


def test_a_scan_that_is_sideways_and_askew_keeps_its_merged_cells():
    data = (FILES / "colspan.pdf").read_bytes()
    assert read(drawn(scan_of(data, 91.5))).tables == read(data).tables


def test_a_scanned_header_in_white_letters_is_read():
    rows = [["Part", "Torque", "Count"], ["Drain plug", "27 Nm", "1"], ["Cover bolt", "9.5 Nm", "4"]]
    header = [("BACKGROUND", (0, 0), (-1, 0), "navy"), ("TEXTCOLOR", (0, 0), (-1, 0), "white")]
    data = flowed(Table(rows, 100, style=[("GRID", (0, 0), (-1, -1), 0.5, "black"), *header]))
    # The model doesn't always see the space before a unit.
    assert str(read(drawn(scan_of(data, 0.5))).tables).replace(" Nm", "Nm") == str([rows]).replace(" Nm", "Nm")


def test_a_scanned_footnote_mark_does_not_join_its_number():
    text = read(drawn(scan_of((FILES / "superscript.pdf").read_bytes(), dpi=300))).text
    assert "85¹ Nm" in text and "| Engine oil | 250² |" in text


def test_a_font_with_no_unicode_map_is_read_by_ocr():
    pdfmetrics.registerFont(TTFont("Vera", "Vera.ttf"))
    text = "Tighten the axle nut to 90 Nm."

    def page(canvas):
        lines(canvas, ["Chain tension"], y=770, size=16)
        lines(canvas, [text], font="Vera")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rl_config, "ttfAsciiReadable", 0)
        pdfmetrics.getFont("Vera")._asciiReadable = 0
        data = drawn(page)
    [chunk] = read(data.replace(b"/ToUnicode", b"/NoUnicode")).chunks
    assert (chunk.title, chunk.text, chunk.from_ocr) == ("Chain tension", text, True)


def test_a_script_that_ocr_does_not_know_is_named_and_nothing_of_it_is_stored():
    found = read((FILES / "no-tounicode.pdf").read_bytes())
    assert found.notes.startswith("Text on page 1 could not be read, even by OCR.")
    assert found.text == "Chain tension"


def test_a_scanners_own_text_is_used_and_marked():
    def page(canvas):
        scan_of(drawn(storage), dpi=30)(canvas)
        canvas.drawString(60, 740, STORAGE[0], mode=3)

    assert [(chunk.text, chunk.from_ocr) for chunk in read(drawn(page)).chunks] == [(STORAGE[0], True)]


def test_a_file_of_pictures_with_no_text_is_refused_with_its_pages():
    blank = scan_of(drawn(lambda canvas: None), dpi=10)
    with pytest.raises(Unreadable, match="no text in the pictures on pages 1-3"):
        read(drawn(blank, blank, blank))
