import io
import zipfile

import docx
import pytest
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from hypothesis import given
from hypothesis import strategies as st

from core.errors import Refused
from knowledge.documents.chunks import ChunkSettings
from knowledge.documents.store import parse_document
from tests.support.pdfs import pdf

TABLE = "| Part | Torque |\n|---|---|\n| Plug | 27 Nm |\n| Nut | 35 Nm |"
STEPS = "1. Drain it.\n2. Fill it."


def chunks(filename, data, **settings):
    data = data.encode() if isinstance(data, str) else data
    draft = parse_document(filename=filename, data=data, doc_id="d", settings=ChunkSettings(**settings))
    return [(passage.title, passage.text, passage.page) for passage in draft.passages]


def word():
    document = docx.Document()
    document.add_heading("Engine", 1)
    document.add_heading("Oil", 2)
    for step in ("Drain it.", "Fill it."):
        document.add_paragraph(step, style="List Number")
    cells = (cell for row in document.add_table(3, 2).rows for cell in row.cells)
    for cell, text in zip(cells, ["Part", "Torque", "Plug", "27 Nm", "Nut", "35 Nm"], strict=True):
        cell.text = text
    document.save(file := io.BytesIO())
    return file.getvalue()


def zipped(size):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("word/document.xml", bytes(size))
    return file.getvalue()


SAME = {
    "a.md": f"# Engine\n## Oil\n{STEPS}\n\n{TABLE}",
    "front.MD": f"\ufeff---\ntitle: Engine\n---\n# Oil\n{STEPS}\n\n{TABLE}".replace("\n", "\r\n"),
    "pandoc.md": f"# Engine\n## Oil\n{STEPS}\n\nPart   Torque\n-----  ------\nPlug   27 Nm\nNut    35 Nm\n",
    "a.txt": f"Engine\n======\n\nOil\n---\n{STEPS}\n\nPart\tTorque\nPlug\t27 Nm\nNut\t35 Nm",
    "a.html": "<nav>Home</nav><h1>Engine</h1><script>x</script><h2>Oil</h2><ol><li>Drain <b>it</b>.<li>Fill it.</ol>"
    "<table><tr><th>Part<th>Torque<tr><td>Plug<td>27 Nm<tr><td>Nut<td>35 Nm</table>",
    "a.docx": word(),
}


@pytest.mark.parametrize("name", SAME)
def test_each_format_gives_the_same_chunk(name):
    assert chunks(name, SAME[name]) == [("Engine > Oil", f"{STEPS}\n\n{TABLE}", None)]


def test_a_pdf_keeps_headings_pages_and_table_headers_and_drops_running_lines():
    def page(number, *lines):
        return [("Tern service manual", 50, 810, 10), *lines, (f"Page {number} of 3", 280, 30, 10)]

    def row(y, first, second):
        return (first, 50, y, 10), (second, 250, y, 10)

    data = pdf(
        page(
            1,
            ("Engine", 50, 740, 20),
            ("Oil", 50, 700, 14),
            ("1. Drain it.", 50, 680, 10),
            ("2. Fill it.", 50, 667, 10),
        ),
        page(2, *row(700, "Part", "Torque"), *row(686, "Plug", "27 Nm"), *row(672, "Nut", "35 Nm")),
        page(3, *row(700, "Bolt", "8 Nm"), *row(686, "Cap", "5 Nm")),
    )
    rest = "| Part | Torque |\n|---|---|\n| Bolt | 8 Nm |\n| Cap | 5 Nm |"
    assert chunks("a.pdf", data) == [("Engine > Oil", STEPS, 1), ("Engine > Oil", TABLE, 2), ("Engine > Oil", rest, 3)]


def test_callouts_merged_cells_and_powers_keep_their_meaning():
    callout = '{%\ninclude c.html\ntype="danger"\ntitle="No oil"\ncontent="Keep the [[belt]] dry."\n%}'
    assert chunks("a.md", callout)[0][1] == "Danger: No oil. Keep the belt dry."
    merged = "<table><tr><th>Part<th>Life<tr><td rowspan=2>Plug<td>10<sup>3</sup> h<tr><td>1 year</table>"
    assert chunks("a.html", merged)[0][1].endswith("| Plug | 10³ h |\n| Plug | 1 year |")


@given(st.integers(1, 80), st.integers(200, 900))
def test_each_row_stands_once_under_its_header(count, size):
    rows = [f"| Bolt {number} | {number} Nm |" for number in range(count)]
    head = "Torques:\n\n| Part | Torque |\n|---|---|\n"
    texts = [text for _, text, _ in chunks("a.md", head + "\n".join(rows), size=size)]
    assert all(text.startswith(head) for text in texts)
    assert [line for text in texts for line in text.split("\n") if "Bolt" in line] == rows


def test_a_procedure_over_the_size_stays_whole():
    steps = "\n".join(f"{number}. Turn the next screw by a quarter." for number in range(1, 50))
    assert chunks("a.md", steps) == [("a", steps, None)]


BAD = {
    "scan.pdf": (pdf("picture"), "no text that can be read"),
    "locked.pdf": (pdf([("Oil", 50, 700, 10)], encrypted=True), "is encrypted"),
    "broken.pdf": (b"%PDF-1.4 and no more", "is broken"),
    "locked.docx": (b"\xd0\xcf\x11\xe0 and so on", "is encrypted"),
    "broken.docx": (word()[:2000], "is broken"),
    "bomb.docx": (zipped(101 * 2**20), "unpacks to over"),
    "deep.html": ("<div>" * 1500 + "Oil", "nested too deeply"),
    "empty.md": ("", "is empty"),
    "blank.txt": (" \n", "holds no text"),
    "latin.txt": (b"\xd6l", "not UTF-8"),
    "sheet.xls": ("x", "not of a kind"),
    "twice.jsonl": ('{"id": 1, "text": "a"}\n{"id": "1", "text": "b"}', "line 2: the id “1” is on line 1"),
    "short.jsonl": ('{"id": "a"}', "line 1: text"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_is_refused_by_name_and_cause(name):
    with pytest.raises(Refused, match=f"^{name}.*{BAD[name][1]}"):
        chunks(name, BAD[name][0])


@pytest.mark.parametrize(
    "table",
    [
        "Part | Dry | Oiled\nPlug | | 27 Nm\n | 9 Nm | 8 Nm",
        "| Part | Dry | Oiled |\n|---|---|---|\n|Plug||27 Nm|\n|  | 9 Nm | 8 Nm |",
        "Part\tDry\tOiled\nPlug\t\t27 Nm\n\t9 Nm\t8 Nm",
        "Part\t\tDry\tOiled\nPlug\t\t\t27 Nm\n\t\t9 Nm\t8 Nm",
        "  Part    Dry     Oiled\n  Plug            27 Nm\n          9 Nm    8 Nm",
    ],
)
def test_an_empty_cell_of_a_typed_table_keeps_its_place(table):
    [(_, text, _)] = chunks("a.txt", table)
    assert text.split("\n")[2:] == ["| Plug |  | 27 Nm |", "|  | 9 Nm | 8 Nm |"]


def test_names_in_angle_brackets_stay_in_markdown_and_tags_go():
    sentence = "Press <Select>, <Page Up> or <Del>, and type the <title>, <PORT> and <user_name>."
    assert chunks("a.md", f"# Menu\n{sentence} <b>Wait</b>.\n# Oil\nFill it.") == [
        ("Menu", f"{sentence} Wait.", None),
        ("Oil", "Fill it.", None),
    ]


@pytest.mark.parametrize(("font", "sign"), [("Symbol", "±"), ("Wingdings", "\ufffd")])
def test_a_symbol_in_word_never_joins_two_numbers(font, sign):
    document = docx.Document()
    paragraph = document.add_paragraph("Tighten to 27")
    paragraph.add_run()._r.append(OxmlElement("w:sym", {qn("w:font"): font, qn("w:char"): "F0B1"}))
    paragraph.add_run("2 Nm.")
    document.save(file := io.BytesIO())
    assert chunks("a.docx", file.getvalue())[0][1] == f"Tighten to 27{sign}2 Nm."
