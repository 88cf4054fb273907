from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reportlab.platypus import PageBreak, Spacer, Table

from tests.support.typeset import drawn, flowed, lines, paragraph, read, turned

FILES = Path(__file__).parent / "pdfs"
FUSES = [
    ["Circuit", "Fuse", "Wire"],
    ["Starter", "40 A", "6 mm2"],
    ["Work lamp", "15 A", "1.5 mm2"],
    ["Horn", "5 A", "0.75 mm2"],
]
TABLES = {
    "colspan": [
        ["Item", "KP-30", "KP-45", "KP-60"],
        ["Rated power", "3.0 kW", "4.5 kW", "6.0 kW"],
        ["Oil capacity", "1.4 L", "1.4 L", "1.4 L"],
        ["Cut-out pressure", "8 bar", "8 bar", "11 bar"],
        ["Weight", "62 kg", "75 kg", "91 kg"],
    ],
    "rowspan": [
        ["Assembly", "Point", "Lubricant", "Interval"],
        ["Gearbox", "Input bearing", "EP2 grease", "250 h"],
        ["Gearbox", "Output bearing", "EP2 grease", "500 h"],
        ["Gearbox", "Shift fork", "EP2 grease", "750 h"],
        ["Boom", "Pivot pin", "Moly paste", "50 h"],
        ["Boom", "Slide pad", "Moly paste", "100 h"],
    ],
    "twolevel": [
        ["Tyre size", "Unladen, Front", "Unladen, Rear", "Laden, Front", "Laden, Rear"],
        ["195/65 R15", "2.1 bar", "2.0 bar", "2.4 bar", "2.9 bar"],
        ["205/55 R16", "2.2 bar", "2.3 bar", "2.5 bar", "3.0 bar"],
        ["225/45 R17", "2.6 bar", "2.7 bar", "2.8 bar", "3.2 bar"],
    ],
    "rotated-headers": [
        ["Task", "Every day", "Every 50 hours", "Every 250 hours", "Every 900 hours"],
        ["Check oil level", "X", "", "", ""],
        ["Clean air filter", "", "X", "", ""],
        ["Change engine oil", "", "", "X", ""],
        ["Replace timing belt", "", "", "", "X"],
    ],
    "wrapped": [
        ["Symptom", "Cause", "Remedy"],
        [
            "Pump does not start",
            "The thermal relay has tripped because the motor ran too hot for too long",
            "Press the reset button",
        ],
        [
            "Pump runs but gives little or no water at the outlet",
            "Air in the suction line",
            "Fill the casing through the priming plug, then tighten all the joints on the suction side",
        ],
        ["Loud noise", "The bearing at the drive end is worn or has lost its grease", "Replace the bearing"],
    ],
    "sideways": FUSES,
    "watermark": FUSES,
    "superscript": [["Fluid", "Change after (h)"], ["Engine oil", "250²"], ["Gear oil", "1000"], ["Coolant", "2000³"]],
}
ALL = ((0, 0), (-1, -1))
RULINGS = {
    "grid": [("GRID", *ALL, 0.5, "black")],
    "inner": [("INNERGRID", *ALL, 0.5, "black")],
    "rows": [("LINEBELOW", *ALL, 0.5, "black")],
    "header": [("LINEABOVE", (0, 0), (-1, 1), 0.5, "black"), ("LINEBELOW", (0, -1), (-1, -1), 0.5, "black")],
    "columns": [
        ("BOX", *ALL, 1, "black"),
        ("LINEAFTER", *ALL, 0.5, "black"),
        ("LINEBELOW", (0, 0), (-1, 0), 1, "black"),
    ],
    "zebra": [("ROWBACKGROUNDS", *ALL, ["lightgrey", "white"])],
    "none": [],
}
LEAD = "Stop the machine and let it cool before you start. Keep the parts in order as they come off."


def page_with(rows, *style, header=1, widths=None, font="Helvetica", size=10, **options):
    bold = {"Times-Roman": "Times-Bold"}.get(font, f"{font}-Bold")
    fonts = [("FONT", *ALL, font, size), *([("FONT", (0, 0), (-1, header - 1), bold, size)] if header else [])]
    table = Table(rows, widths, style=[*fonts, *style], **options)
    return flowed(paragraph(LEAD), Spacer(1, 10), table, Spacer(1, 14), paragraph(LEAD))


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize(("degrees", "shown_upright"), [(0, True), (90, True), (270, False), (180, False)])
def test_a_ruled_table_is_read_cell_by_cell_at_any_turn(name, degrees, shown_upright):
    data = (FILES / f"{name}.pdf").read_bytes()
    assert read(turned(data, degrees, shown_upright=shown_upright) if degrees else data).tables == [TABLES[name]]


@pytest.mark.parametrize("ruling", RULINGS)
@pytest.mark.parametrize(
    ("align", "font", "size"), [("LEFT", "Times-Roman", 8), ("CENTER", "Helvetica", 11), ("RIGHT", "Courier", 9)]
)
@pytest.mark.parametrize("name", ["sideways", "rotated-headers"])
def test_a_table_reads_the_same_with_any_ruling(ruling, align, font, size, name):
    data = page_with(TABLES[name], *RULINGS[ruling], ("ALIGN", (1, 0), (-1, -1), align), font=font, size=size)
    assert read(data).tables == [TABLES[name]]


@pytest.mark.parametrize("ruling", RULINGS)
@pytest.mark.parametrize("valign", ["TOP", "MIDDLE", "BOTTOM"])
@pytest.mark.parametrize("columns", [2, 3])
def test_a_wrapped_cell_stays_one_cell(ruling, valign, columns):
    expected = [row[:columns] for row in TABLES["wrapped"]]
    rows = [expected[0], *([paragraph(cell) for cell in row] for row in expected[1:])]
    assert read(page_with(rows, *RULINGS[ruling], ("VALIGN", *ALL, valign), widths=140)).tables == [expected]


@pytest.mark.parametrize("ruling", ["grid", "inner", "rows", "header", "none"])
@pytest.mark.parametrize("valign", ["TOP", "MIDDLE"])
def test_a_cell_merged_over_rows_is_in_each(ruling, valign):
    spans = [("SPAN", (column, top), (column, end)) for column in (0, 2) for top, end in ((1, 3), (4, 5))]
    assert read(page_with(TABLES["rowspan"], *RULINGS[ruling], *spans, ("VALIGN", *ALL, valign))).tables == [
        TABLES["rowspan"]
    ]


@pytest.mark.parametrize("ruling", ["grid", "inner", "rows", "none"])
@pytest.mark.parametrize("align", ["LEFT", "CENTER"])
@pytest.mark.parametrize("header", [0, 2])
def test_each_column_has_both_names_of_a_two_level_header(ruling, align, header):
    rows = [["Tyre size", "Unladen", "", "Laden", ""], ["", *["Front", "Rear"] * 2], *TABLES["twolevel"][1:]]
    spans = [("SPAN", (0, 0), (0, 1)), ("SPAN", (1, 0), (2, 0)), ("SPAN", (3, 0), (4, 0))]
    style = [*RULINGS[ruling], *spans, ("ALIGN", *ALL, align), ("VALIGN", *ALL, "MIDDLE")]
    assert read(page_with(rows, *style, header=header, widths=80)).tables == [TABLES["twolevel"]]


def test_with_no_lines_a_value_that_may_be_merged_is_named():
    spans = [("SPAN", (1, 2), (3, 2)), ("SPAN", (1, 3), (2, 3)), ("ALIGN", (1, 0), (-1, -1), "CENTER")]
    found = read(page_with(TABLES["colspan"], *spans, widths=90))
    assert found.tables[0][3] == TABLES["colspan"][3]
    assert "A table on page 1 has no ruling lines" in found.notes


@pytest.mark.parametrize("ruling", ["grid", "rows", "none"])
@pytest.mark.parametrize("repeat", [0, 1])
def test_a_table_over_several_pages_keeps_its_header_and_every_row(ruling, repeat):
    rows = [["Bolt", "Size", "Torque"], *([f"Cover {n}", f"M{n % 9 + 4}", f"{n * 7 % 90 + 5} Nm"] for n in range(120))]
    tables = read(page_with(rows, *RULINGS[ruling], repeatRows=repeat)).tables
    assert [table[0] for table in tables] == [rows[0]] * 4
    assert [row for table in tables for row in table[1:]] == rows[1:]


def test_a_table_goes_on_with_a_column_that_is_empty_on_the_next_page():
    rest = [["", "20 A", "2.5 mm2"], ["", "10 A", "1 mm2"]]
    first, second = (Table(rows, 90, style=RULINGS["grid"]) for rows in (FUSES, rest))
    assert read(flowed(first, PageBreak(), second)).tables[1] == [FUSES[0], *(["Horn", *row[1:]] for row in rest)]


def test_another_table_on_the_next_page_keeps_its_own_header():
    other = [["Bolt", "Size", "Torque"], ["Cover", "M6", "9 Nm"], ["Head", "M10", "45 Nm"]]
    first, second = (Table(rows, 90, style=RULINGS["grid"]) for rows in (FUSES, other))
    assert read(flowed(first, PageBreak(), second)).tables == [FUSES, other]


@pytest.mark.parametrize("degrees", [45, 60, 90])
@pytest.mark.parametrize("is_ruled", [True, False])
def test_slanted_headers_name_their_columns(degrees, is_ruled):
    header, *rows = TABLES["rotated-headers"]

    def page(canvas):
        lines(canvas, [LEAD], y=780)
        canvas.drawString(64, 646, header[0])
        for place, name in enumerate(header[1:]):
            canvas.saveState()
            canvas.translate(218 + 30 * place, 646)
            canvas.rotate(degrees)
            canvas.drawString(0, 0, name)
            canvas.restoreState()
        table = Table(
            rows, [140, 30, 30, 30, 30], 18, style=[("ALIGN", (1, 0), (-1, -1), "CENTER"), *RULINGS["grid"] * is_ruled]
        )
        table.wrapOn(canvas, 500, 500)
        table.drawOn(canvas, 60, 640 - 72)

    assert read(drawn(page)).tables == [TABLES["rotated-headers"]]


def test_a_header_set_off_by_its_colour_alone():
    style = [
        ("BACKGROUND", (0, 0), (-1, 0), "lightblue"),
        ("LINEAFTER", *ALL, 1, "black"),
        ("LINEBELOW", (0, 1), (-1, -1), 1, "black"),
    ]
    assert read(page_with(FUSES, *style)).tables == [FUSES]


def test_a_drawn_tick_is_not_an_empty_cell():
    def page(canvas):
        canvas.grid([60, 160, 220, 280], [700, 680, 660])
        for x, y, text in ((64, 686, "Task"), (164, 686, "Daily"), (224, 686, "Weekly"), (64, 666, "Grease")):
            canvas.drawString(x, y, text)
        canvas.circle(250, 670, 3, fill=1)

    assert read(drawn(page)).tables == [[["Task", "Daily", "Weekly"], ["Grease", "", "[symbol]"]]]


def test_a_frame_around_the_page_is_no_table():
    def page(canvas):
        canvas.grid([30, 565], [812, 780, 30])
        canvas.line(300, 812, 300, 780)
        lines(canvas, ["Tern pumps"], y=792)
        lines(canvas, ["Sheet A"], x=320, y=792)
        lines(canvas, [LEAD])

    found = read(drawn(page))
    assert not found.tables and LEAD in found.text


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(3, 7), st.integers(3, 8), st.data())
def test_any_merged_block_is_in_every_place_that_it_covers(width, height, data):
    left, top = data.draw(st.integers(1, width - 1)), data.draw(st.integers(1, height - 1))
    right, bottom = data.draw(st.integers(left, width - 1)), data.draw(st.integers(top, height - 1))
    rows = [[f"{y}.{x} mm" if x and y else f"Part {y}{x}" for x in range(width)] for y in range(height)]
    for row in rows[top : bottom + 1]:
        row[left : right + 1] = ["99 kg"] * (right + 1 - left)
    assert read(page_with(rows, *RULINGS["grid"], ("SPAN", (left, top), (right, bottom)), widths=60)).tables == [rows]


GROUPED = [
    ["Model", "Length", "", "", "Mass", ""],
    ["", "Min", "Usual", "Max", "Dry", "Wet"],
    ["V10", "4 m", "6 m", "8 m", "50 kg", "55 kg"],
    ["V20", "7 m", "9 m", "11 m", "80 kg", "88 kg"],
]


@pytest.mark.parametrize("align", ["LEFT", "CENTER"])
@pytest.mark.parametrize("ruling", [("LINEBELOW", (0, 0), (-1, -1)), ("GRID", (0, 0), (-1, 1))])
def test_groups_of_unequal_width_over_rows_with_no_vertical_lines(align, ruling):
    style = [("SPAN", (1, 0), (3, 0)), ("SPAN", (4, 0), (5, 0)), ("SPAN", (0, 0), (0, 1)), (*ruling, 0.5, "black")]
    style += [("FONT", (0, 0), (-1, 1), "Helvetica-Bold"), ("ALIGN", (0, 0), (-1, -1), align)]
    header = ["Model", "Length, Min", "Length, Usual", "Length, Max", "Mass, Dry", "Mass, Wet"]
    assert read(flowed(Table(GROUPED, colWidths=70, style=style))).tables == [[header, *GROUPED[2:]]]


@pytest.mark.parametrize("align", ["TOP", "MIDDLE"])
def test_a_rule_that_skips_a_column_shows_a_merged_cell(align):
    rows = [["Unit", "Point", "Grease"], ["Mast", "Chain", "EP2"], ["Mast", "Roller", "EP2"]]
    rows += [["Axle", "Pin", "EP2"], ["Axle", "Hub", "EP3"]]
    style = [("SPAN", (0, 1), (0, 2)), ("SPAN", (0, 3), (0, 4)), ("SPAN", (2, 1), (2, 3))]
    style += [("LINEBELOW", (0, 0), (-1, -1), 0.5, "black"), ("VALIGN", (0, 0), (-1, -1), align)]
    assert read(flowed(Table([row[:] for row in rows], colWidths=90, style=style))).tables == [rows]
