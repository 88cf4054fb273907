import random
import re
import textwrap
from pathlib import Path

import pytest
from reportlab.lib.enums import TA_JUSTIFY
from reportlab.pdfbase.pdfdoc import Annotation, PDFArray, PDFDictionary, PDFName
from reportlab.platypus import BalancedColumns, Spacer, Table

from knowledge.documents.blocks import Unreadable, raised
from knowledge.documents.readers import pdf
from knowledge.documents.readers.pdf.geometry import Word
from knowledge.documents.readers.pdf.lines import join_words
from tests.support.typeset import drawn, flowed, lines, paragraph, read, turned

FILES = Path(__file__).parent / "pdfs"
PROSE = [
    "To drain the tank, first close the inlet valve and switch the heater off at the mains. Wait until the water is "
    "below 40 degrees, then put a hose on the drain cock and lead it to a floor gully. Open the cock slowly and lift "
    "the relief lever so that air can enter the tank from above.",
    "To replace the anode, remove the top cover and the foam plug. Undo the anode with a 27 mm socket and pull it "
    "straight up. Wrap the thread of the new one in sealing tape and tighten it to 55 Nm. Fill the tank and look for "
    "leaks before the cover goes back on.",
    "To test the thermostat, pull off both wires and measure across its terminals. It must be closed when the tank is "
    "cold, and open at 75 degrees. Replace it if it sticks.",
]


def unwrapped(text):
    return re.sub(r"(?<!\n)\n(?!\n)", " ", text)


def case(name):
    return read((FILES / f"{name}.pdf").read_bytes())


def test_columns_that_are_drawn_line_by_line_are_read_down():
    assert case("columns-raster").text == "\n\n".join(PROSE[:2])


def test_hyphens_and_signs_at_the_ends_of_lines():
    text = case("hyphens").text
    assert all(part in text for part in ("750-850 rpm", "to -25 °C", "self-locking", "hydraulic hoses", "KT-4471"))


def test_side_tabs_and_watermarks_are_no_headings():
    tabs, marked = case("side-tab"), case("watermark")
    assert (tabs.titles, marked.titles) == (["Air cleaner", "Fuel filter", "Brake pads"], ["Fuses"])
    assert "System" not in tabs.text and "DEALER" not in marked.text
    assert marked.notes == "Watermarks and side tabs on page 1 were left out: “DEALER COPY”."


def test_bold_numbered_lines_are_headings():
    assert case("bold-headings").titles[1:] == ["Warranty terms > 2.1 Front axle", "Warranty terms > 2.2 Rear axle"]


def test_powers_and_footnotes_keep_their_marks():
    text = case("superscript").text
    assert all(part in text for part in ("85¹ Nm", "10⁶ ohm", "12 m³/h", "¹ With a dry thread.", "³ Or every"))


@pytest.mark.parametrize(("count", "chars", "pitch"), [(2, 48, 250), (3, 32, 170)])
@pytest.mark.parametrize("is_raster", [True, False])
@pytest.mark.parametrize("degrees", [0, 90])
def test_columns_between_a_lead_and_the_next_section(count, chars, pitch, is_raster, degrees):
    lead = "These jobs take about an hour each, and need no special tools apart from those that come with the heater."

    def page(canvas):
        lines(canvas, [lead], x=50, y=760)
        placed = [
            (row, column, text)
            for column, prose in enumerate(PROSE[:count])
            for row, text in enumerate(textwrap.wrap(prose, chars))
        ]
        for row, column, text in sorted(placed) if is_raster else placed:
            canvas.drawString(50 + column * pitch, 730 - row * 13, text)
        lines(canvas, ["Storage"], x=50, y=570, font="Helvetica-Bold", size=14)
        lines(canvas, ["Keep it dry."], x=50, y=550)

    found = read(turned(drawn(page), degrees, shown_upright=False))
    assert [unwrapped(chunk.text) for chunk in found.chunks] == ["\n\n".join([lead, *PROSE[:count]]), "Keep it dry."]


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("font", ["Times-Roman", "Helvetica"])
def test_justified_text_flows_from_column_to_column(count, font):
    story = [paragraph(text, font, alignment=TA_JUSTIFY, spaceAfter=8) for text in PROSE * 2]
    found = read(flowed(BalancedColumns(story, nCols=count, innerPadding=14)))
    assert not found.tables and " ".join(found.text.split()) == " ".join(PROSE * 2)


def test_a_table_inside_a_column_stays_there():
    rows = [["Part", "Torque"], ["Anode", "55 Nm"], ["Flange", "12 Nm"], ["Cover", "3 Nm"]]
    story = [
        paragraph(PROSE[0]),
        Spacer(1, 8),
        Table(rows, splitByRow=0),
        Spacer(1, 8),
        paragraph(PROSE[1]),
        paragraph(PROSE[2]),
    ]
    found = read(flowed(BalancedColumns(story, nCols=2, innerPadding=16)))
    assert found.tables == [rows] and found.text.startswith(PROSE[0]) and PROSE[1] in found.text


@pytest.mark.parametrize(
    ("first", "second", "joined"),
    [
        ("a range of 750–", "850 rpm", "750–850 rpm"),
        ("a range of 10 -", "20 mm", "10 - 20 mm"),
        ("from -10 °C -", "40 °C", "-10 °C - 40 °C"),
        ("the limit (-", "25 °C) holds", "(-25 °C)"),
        ("an offset of -", "3 mm", "of -3 mm"),
        ("it freezes near –", "38 °C", "near –38 °C"),
        ("the drain plug -", "27 Nm", "plug - 27 Nm"),
        ("a play of 5 ±", "0.2 mm", "5 ±0.2 mm"),
        ("the water-", "cooled engine", "water-cooled"),
        ("the O-", "ring", "O-ring"),
        ("the lubri-", "cation chart", "lubrication"),
        ("the high-", "est gear", "highest"),
        ("a snap-ring and a snap-", "ring", "a snap-ring and a snap-ring"),
        ("the front-", "and rear-wheel drive", "front- and rear"),
        ("a 12-", "volt battery", "12-volt"),
        ("a flow of 3 l/", "min", "3 l/min"),
    ],
)
@pytest.mark.parametrize("where", ["line", "page"])
def test_a_hyphen_at_the_end_of_a_line_keeps_its_meaning(first, second, joined, where):
    texts = [f"This sentence is about {first}", f"{second} and no more."]
    pages = [texts] if where == "line" else [texts[:1], texts[1:]]
    assert joined in read(drawn(*(lambda canvas, own=own: lines(canvas, own, y=400) for own in pages))).text


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("Fill <strike>2</strike>3 L of oil.", "Fill 3 L of oil."),
        ("Use <strike>45 Nm</strike> 60 Nm and <u>2.4 bar</u>.", "Use 60 Nm and 2.4 bar."),
        ("A 1<super>1</super>/<sub>2</sub> in pipe.", "A 1 1/2 in pipe."),
        ("A gap of 10<super>-3</super> m in H<sub>2</sub>O.", "A gap of 10⁻³ m in H2O."),
        ("Use 85<super>a</super> Nm on the 2<super>nd</super> pass.", "Use 85ᵃ Nm on the 2nd pass."),
        ("A bore of 25<super>+0.05</super> mm at 20 <super>o</super>C.", "A bore of 25^(+0.05) mm at 20 °C."),
        ("Set <b>2</b>7 Nm<i>,</i> then <font size=14>stop</font>.", "Set 27 Nm, then stop."),
        ("Use 27 ± 2 Nm and ≤ 4 Ω.", "Use 27 ± 2 Nm and ≤ 4 Ω."),
    ],
)
@pytest.mark.parametrize(("font", "size"), [("Helvetica", 10), ("Times-Roman", 12), ("Courier", 8)])
def test_marked_up_values(markup, expected, font, size):
    found = read(flowed(paragraph(markup, font, size), Spacer(1, 20), paragraph(PROSE[2], font, size)))
    assert found.text.split("\n")[0].replace("\u2126", "Ω") == expected
    assert ("Struck-out text on page 1" in found.notes) == ("strike" in markup)


class Strikeout(Annotation):
    def __init__(self, *rect):
        self.rect = rect

    def Dict(self):
        left, bottom, right, top = self.rect
        corners = PDFArray([left, top, right, top, left, bottom, right, bottom])
        return PDFDictionary({"Subtype": PDFName("StrikeOut"), "Rect": PDFArray(self.rect), "QuadPoints": corners})


def patch(canvas, left, right):
    canvas.setFillColor("white")
    canvas.rect(left, 737, right - left, 12, stroke=0, fill=1)


CANCELS = {
    "bar": lambda canvas, left, right: canvas.rect(left, 743, right - left, 0.6, stroke=0, fill=1),
    "double": lambda canvas, left, right: canvas.lines([(left, y, right, y) for y in (742.4, 744.2)]),
    "slash": lambda canvas, left, right: canvas.line(left - 1, 739, right + 1, 748),
    "annotation": lambda canvas, left, right: canvas._addAnnotation(Strikeout(left, 737, right, 749)),
    "patch": patch,
}


@pytest.mark.parametrize("way", CANCELS)
@pytest.mark.parametrize("degrees", [0, 90])
def test_a_cancelled_value_is_left_out(way, degrees):
    def page(canvas):
        lines(canvas, ["Fill with 23 L of oil.", PROSE[2][:80]])
        CANCELS[way](canvas, *(60 + canvas.stringWidth(text) for text in ("Fill with ", "Fill with 2")))

    data = drawn(page)
    if degrees and way not in ("annotation", "patch"):
        data = turned(data, degrees, shown_upright=True)
    assert read(data).text.startswith("Fill with 3 L of oil.")


def test_a_wire_through_a_label_strikes_nothing():
    def page(canvas):
        lines(canvas, ["12 V"], x=200)
        canvas.line(60, 743, 400, 743)

    assert read(drawn(page)).text == "12 V"


@pytest.mark.parametrize("size", [7, 10])
def test_a_stacked_fraction_is_one_value(size):
    def page(canvas):
        lines(canvas, ["Use a 1"])
        lines(canvas, ["in socket on the hub nut."], x=107)
        lines(canvas, ["3", "8"], x=97, y=745, size=size, leading=size + 0.5)
        canvas.line(96.5, 743.5, 97.5 + size * 0.56, 743.5)

    assert read(drawn(page)).text == "Use a 1 3/8 in socket on the hub nut."


@pytest.mark.parametrize(
    ("degrees", "size", "grey", "alpha", "y"),
    [
        (45, 60, 0, 1, 500),
        (0, 60, 0.8, 1, 700),
        (0, 48, 0, 0.2, 300),
        (0, 24, 0.8, 1, 705),
        (90, 50, 0.85, 1, 450),
        (30, 9, 0.7, 1, 690),
    ],
)
def test_a_watermark_is_left_out(degrees, size, grey, alpha, y):
    def stamp(canvas, document):
        canvas.saveState()
        canvas.translate(150, y)
        canvas.rotate(degrees)
        canvas.setFillGray(grey, alpha)
        lines(canvas, ["DRAFT 2019"], x=0, y=0, size=size)
        canvas.restoreState()

    story = [
        paragraph("Heater", "Helvetica-Bold", 16, spaceAfter=6),
        *(paragraph(text, spaceAfter=8) for text in PROSE),
    ]
    assert [(c.title, c.text) for c in read(flowed(*story, on_page=stamp)).chunks] == [("Heater", "\n\n".join(PROSE))]


@pytest.mark.parametrize("tab", [["FUEL"], list("FUEL")])
def test_an_upright_side_tab_is_left_out(tab):
    def page(canvas):
        lines(canvas, ["Filter"], y=770, size=16)
        lines(canvas, textwrap.wrap(PROSE[0], 90))
        lines(canvas, tab, x=590 - 9 * len(tab[0]), y=735, font="Helvetica-Bold", size=13, leading=14)

    assert [(chunk.title, unwrapped(chunk.text)) for chunk in read(drawn(page)).chunks] == [("Filter", PROSE[0])]


@pytest.mark.parametrize(
    ("names", "font"),
    [
        (["Front axle", "Rear axle"], "Helvetica-Bold"),
        (["Front axle", "Rear axle"], "Helvetica-Oblique"),
        (["FRONT AXLE", "REAR AXLE"], "Helvetica"),
        (["2.1 Front axle", "2.2 Rear axle"], "Helvetica"),
        (["1. Front axle", "2. Rear axle"], "Times-Bold"),
    ],
)
def test_headings_at_the_size_of_the_body(names, font):
    story = []
    for name, text in zip(names, PROSE, strict=False):
        warning = paragraph("WARNING", "Helvetica-Bold", spaceBefore=10)
        story += [
            paragraph(name, font, spaceBefore=12, spaceAfter=3),
            paragraph(text),
            warning,
            paragraph("It is hot."),
        ]
    assert read(flowed(*story)).titles == names


def test_right_to_left_text_is_stored_as_it_is_read():
    words, left = [], 60
    for text in ("Nm", "27", "גרובה", "תא", "קדה"):
        words.append(Word(text, left, left + 5 * len(text), 100, 10))
        left = words[-1].right + 3
    assert [line.text for line in join_words(words)] == ["הדק את הבורג 27 Nm"]


def test_invisible_text_and_text_off_the_page_are_left_out():
    def page(canvas):
        lines(canvas, ["Use 27 Nm."])
        lines(canvas, ["Use 99 Nm."], x=700)
        canvas.drawString(60, 700, "Use 72 Nm.", mode=3)

    assert read(drawn(page)).text == "Use 27 Nm."


@pytest.mark.parametrize(("text", "shown"), [("3", "³"), ("1,2", "¹,²"), ("th", "th"), ("®", "®"), ("0.5", "^(0.5)")])
def test_a_superscript_never_joins_the_number_before_it(text, shown):
    assert raised(text) == shown


def test_progress_counts_every_page(tmp_path):
    (path := tmp_path / "a.pdf").write_bytes(drawn(*[lambda canvas: lines(canvas, ["Oil"], y=400)] * 60))
    calls = []
    pdf.read(path, "a.pdf", lambda *call: calls.append(call))
    assert calls == [(page, 60) for page in range(1, 61)]


@pytest.mark.parametrize("seed", range(5))
def test_any_scatter_of_words_and_lines_is_read_without_losing_a_word(seed):
    chance = random.Random(seed)
    names = [f"W{number}x" for number in range(80)]

    def page(canvas):
        spots = chance.sample([(x, y) for x in range(80, 500, 45) for y in range(130, 720, 16)], len(names))
        for name, (x, y) in zip(names, spots, strict=True):
            lines(canvas, [name], x, y + chance.choice([0, 0, 2]), chance.choice(["Helvetica", "Times-Bold"]))
        for _ in range(seed * 6):
            canvas.rect(
                chance.randrange(75, 400, 45),
                chance.randrange(126, 600, 16),
                45 * chance.randint(1, 3),
                16 * chance.randint(1, 5),
            )

    found = read(drawn(page))
    assert [name for name in names if name not in found.text + " ".join(found.titles)] == []


def test_a_blank_file_of_pages_has_no_blocks_and_a_cut_one_is_refused():
    assert read(drawn(lambda canvas: None)).content.blocks == []
    with pytest.raises(Unreadable, match="is broken"):
        read((FILES / "colspan.pdf").read_bytes()[:300])


@pytest.mark.parametrize("degrees", [90, 50])
def test_turned_words_that_are_drawn_letter_by_letter_keep_their_spaces(degrees):
    def page(canvas):
        lines(canvas, textwrap.wrap(PROSE[0], 90))
        canvas.translate(300, 400)
        canvas.rotate(degrees)
        for place, letter in enumerate(label := "Every 100 h of use"):
            canvas.drawString(canvas.stringWidth(label[:place]), 0, letter)

    assert "Every 100 h of use" in read(drawn(page)).text


def test_a_struck_word_does_not_cut_its_line_in_two():
    sentence = paragraph("When the engine is cold, fill it with <strike>about 4.5</strike> 6 L of oil and wait.")
    table = Table([["Part", "Size"], ["Belt", "950 mm"]], style=[("GRID", (0, 0), (-1, -1), 1, "black")], hAlign="LEFT")
    assert "fill it with 6 L of oil and wait." in read(flowed(sentence, Spacer(1, 20), table)).text


def test_icons_in_sentences_make_no_table():
    def page(canvas):
        for y, rest in ((740, "for 3 s to start."), (727, "for 5 s to stop.")):
            canvas.drawString(60, y, "Hold the button")
            canvas.circle(137, y + 3, 5, fill=1)
            canvas.drawString(146, y, rest)

    found = read(drawn(page))
    assert "Hold the button [symbol] for 5 s to stop." in found.text and not found.tables


def test_a_line_that_is_printed_twice_is_a_bold_heading():
    def page(canvas):
        lines(canvas, ["Tank care"])
        lines(canvas, ["Tank care"], x=60.3)
        lines(canvas, textwrap.wrap(PROSE[0], 90), y=722)

    assert read(drawn(page)).titles == ["Tank care"]


@pytest.mark.parametrize(("letters", "text"), [("FUEL TANK", "FUEL TANK"), ("ABCD", "A B C D"), ("XXOX", "X X O X")])
def test_spaced_letters_are_joined_into_words(letters, text):
    words = [Word(a, n * 7, n * 7 + 5.5, 0, 10, is_spaced=True) for n, a in enumerate(letters) if a != " "]
    assert [line.text for line in join_words(words)] == [text]


def test_a_superscript_that_is_drawn_after_its_line_stays_on_its_number():
    words = [Word("85", 0, 11, 0, 10), Word("Nm", 18, 33, 0, 10), Word("1", 11, 15, -4, 7, is_spaced=True)]
    assert [line.text for line in join_words(words)] == ["85¹ Nm"]


def test_a_blank_page_with_a_side_tab_and_a_lone_letter_are_no_headings():
    def note(canvas):
        lines(canvas, ["i"], size=16, y=700)
        lines(canvas, textwrap.wrap(PROSE[0], 90), y=680)

    def blank(canvas):
        canvas.rotate(-90)
        lines(canvas, ["CHASSIS"], x=-700, y=570, size=16)

    found = read(drawn(note, blank))
    assert found.titles == [""] and "CHASSIS" in found.notes


def test_a_minus_sign_at_the_end_of_a_german_line():
    assert "unter -5 V" in read(drawn(lambda canvas: lines(canvas, ["Nie unter -", "5 V betreiben."]))).text
