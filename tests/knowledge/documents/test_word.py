import tracemalloc
import zipfile
from pathlib import Path

import pytest

from knowledge.documents import readers
from knowledge.documents.blocks import Heading, Unreadable, as_text

FILES = Path(__file__).with_name("files")
TRANSITIONAL = "http://schemas.openxmlformats.org/{}/2006/{}"
STRICT = "http://purl.oclc.org/ooxml/{}/{}"
STYLES = """
    <w:style w:styleId="Old"><w:rPr><w:strike/></w:rPr></w:style>
    <w:style w:styleId="Older"><w:basedOn w:val="Old"/></w:style>
    <w:style w:styleId="Up"><w:rPr><w:vertAlign w:val="superscript"/></w:rPr></w:style>
    <w:style w:styleId="Titre2"><w:name w:val="heading 2"/></w:style>
    <w:style w:styleId="Ours"><w:name w:val="Acme section"/><w:basedOn w:val="Titre2"/></w:style>
"""
NUMBERING = """
    <w:abstractNum w:abstractNumId="0">
      <w:lvl w:ilvl="0"><w:start w:val="1"/><w:numFmt w:val="decimal"/><w:lvlText w:val="%1."/></w:lvl>
      <w:lvl w:ilvl="1"><w:start w:val="1"/><w:numFmt w:val="lowerLetter"/><w:lvlText w:val="%1%2)"/></w:lvl>
    </w:abstractNum>
    <w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>
    <w:num w:numId="2"><w:abstractNumId w:val="0"/>
      <w:lvlOverride w:ilvl="0"><w:startOverride w:val="1"/></w:lvlOverride>
    </w:num>
"""


def r(text, look=""):
    return f'<w:r><w:rPr>{look}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def p(*runs, look=""):
    return f"<w:p><w:pPr>{look}</w:pPr>{''.join(one if one.startswith('<') else r(one) for one in runs)}</w:p>"


def m(text):
    return f"<m:r><m:t>{text}</m:t></m:r>"


def step(text, listing=1, depth=0, look=""):
    return p(text, look=f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{listing}"/></w:numPr>{look}')


def tc(text, look=""):
    return f"<w:tc><w:tcPr>{look}</w:tcPr>{p(text)}</w:tc>"


def tr(*cells, look=""):
    return f"<w:tr><w:trPr>{look}</w:trPr>{''.join(one if one.startswith('<') else tc(one) for one in cells)}</w:tr>"


def field(instruction, *result):
    turn = '<w:r><w:fldChar w:fldCharType="{}"/></w:r>'.format
    shown = turn("separate") + "".join(map(r, result)) if result else ""
    return f"{turn('begin')}<w:r><w:instrText>{instruction}</w:instrText></w:r>{shown}{turn('end')}"


@pytest.fixture(params=[TRANSITIONAL, STRICT], ids=["transitional", "strict"])
def write(request, tmp_path):
    def write(body):
        name = request.param.format
        spaces = f'xmlns:w="{name("wordprocessingml", "main")}" xmlns:m="{name("officeDocument", "math")}"'
        spaces += f' xmlns:mc="{TRANSITIONAL.format("markup-compatibility", "")[:-1]}"'
        notes = "".join(f'<w:footnote w:id="{n}">{p(text)}</w:footnote>' for n, text in ((7, "Dry."), (8, "Cold.")))
        parts = {"styles": STYLES, "numbering": NUMBERING, "footnotes": notes}
        link = f'<Relationship Type="{name("officeDocument", "relationships")}/{{}}" Target="{{}}.xml"/>'.format
        with zipfile.ZipFile(path := tmp_path / "a.docx", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("_rels/.rels", f"<all>{link('officeDocument', '/word/main')}</all>")
            archive.writestr("word/_rels/main.xml.rels", f"<all>{''.join(link(part, part) for part in parts)}</all>")
            archive.writestr("word/main.xml", f"<w:document {spaces}><w:body>{body}</w:body></w:document>")
            for part, xml in parts.items():
                archive.writestr(f"word/{part}.xml", f"<w:{part} {spaces}>{xml}</w:{part}>")
        return path

    return write


def content_of(path):
    return readers.read(path, path.name)


def lines(path):
    return "\n".join(map(as_text, content_of(path).blocks)).split("\n")


def test_a_bulletin_reads_without_its_struck_values():
    assert lines(FILES / "struck.docx")[1:] == ["Tighten the blade bolt to 60 Nm.", "Fill the gearbox with 3 L of oil."]


def test_values_typed_as_equations_are_read():
    said = ["Set the belt deflection to 3/8 in.", "The end float is 0.15±0.05 mm."]
    assert lines(FILES / "equation.docx")[1:] == said


HALF = f"<m:f><m:num>{m(1)}</m:num><m:den>{m(2)}</m:den></m:f>"
RAISED, LOWERED = (f'<w:vertAlign w:val="{way}script"/>' for way in ("super", "sub"))
BOX = f"<w:txbxContent>{p('Hot!')}</w:txbxContent>"
CITE = '<w:r><w:footnoteReference w:id="{}"/></w:r>'.format
READINGS = {
    "a struck style": (p(r("2", '<w:rStyle w:val="Older"/>'), "3 L"), ["3 L"]),
    "a strike turned off": (p(r("2"), r("3 L", '<w:strike w:val="0"/>'), look='<w:pStyle w:val="Old"/>'), ["3 L"]),
    "two strikes cancel": (p(r("3 L", '<w:rStyle w:val="Older"/>'), look='<w:pStyle w:val="Old"/>'), ["3 L"]),
    "hidden text": (p(r("2", "<w:vanish/>"), "3 L"), ["3 L"]),
    "tracked changes": (p(f"<w:del>{r(2)}</w:del><w:moveFrom>{r(4)}</w:moveFrom><w:ins>{r(3)}</w:ins>", " L"), ["3 L"]),
    "a strike that was undone": (p(r("3 L", "<w:rPrChange><w:rPr><w:strike/></w:rPr></w:rPrChange>")), ["3 L"]),
    "a deleted paragraph mark": (p("Use ", look="<w:rPr><w:del/></w:rPr>") + p("3 L"), ["Use 3 L"]),
    "a power by its style": (p("12 m", r(3, '<w:rStyle w:val="Up"/>'), "/h"), ["12 m³/h"]),
    "a power raised by hand": (p("10", r(6, '<w:position w:val="6"/>'), " ohm"), ["10⁶ ohm"]),
    "a typed fraction": (p("1", r(1, RAISED), "/", r(1, LOWERED), r(6, LOWERED), " in"), ["1 1/16 in"]),
    "a mixed number": (p("1", f"<m:oMath>{HALF}</m:oMath>", " in"), ["1 1/2 in"]),
    "a mixed equation": (p(f"<m:oMathPara><m:oMath>{m(2)}{HALF}{m('in')}</m:oMath></m:oMathPara>"), ["2 1/2 in"]),
    "two equations": (p(f"<m:oMath>{m('a=1')}</m:oMath><m:oMath>{m('2b=3')}</m:oMath>"), ["a=1", "2b=3"]),
    "an edited equation": (p(f"<m:oMath><w:del>{m(2)}</w:del><w:ins>{m(3)}</w:ins></m:oMath>"), ["3"]),
    "an exponent": (p(f"<m:oMath><m:sSup><m:e>{m(10)}</m:e><m:sup>{m(-3)}</m:sup></m:sSup></m:oMath>"), ["10⁻³"]),
    "fields": (p("1", field("EQ \\f(3,8)"), " in, step ", field("REF a", "4")), ["1 3/8 in, step 4"]),
    "the Symbol font": (p("12 ", r("W", '<w:rFonts w:ascii="Symbol"/>')), ["12 Ω"]),
    "right to left": (p(r("\u200fاربط حتى ", "<w:rtl/>"), "\u202a27 Nm\u202c", look="<w:bidi/>"), ["اربط حتى 27 Nm"]),
    "a text box": (
        p("2", f"<w:r><mc:A><mc:Choice>{BOX}</mc:Choice><mc:Fallback>{BOX}</mc:Fallback></mc:A></w:r>", "3"),
        ["2 3", "Hot!"],
    ),
    "footnotes": (
        p("Use 85", CITE(7), " Nm.") + p("Cut 5 m", CITE(8), ".") + p("Next", look='<w:pStyle w:val="Ours"/>'),
        ["Use 85¹ Nm.", "¹ Dry.", "Cut 5 m⁽²⁾.", "² Cold.", "Next"],
    ),
    "lists": (
        step("Drain")
        + step("Wait", depth=1)
        + p("Mind the oil.")
        + step(f"<w:del>{r('Flush')}</w:del>", look="<w:rPr><w:del/></w:rPr>")
        + step("Fill")
        + step("Start", listing=2),
        ["1. Drain", "   1a) Wait", "Mind the oil.", "2. Fill", "1. Start"],
    ),
}


@pytest.mark.parametrize("name", READINGS)
def test_it_reads_as_word_shows_it(write, name):
    assert lines(write(READINGS[name][0])) == READINGS[name][1]


def test_a_table_keeps_each_value_under_both_its_headers(write):
    wide, down, under = '<w:gridSpan w:val="2"/>', '<w:vMerge w:val="restart"/>', "<w:vMerge/>"
    table = (
        tr(tc("Tyre", down), tc("Laden", wide))
        + tr(tc("", under), "Front", "Rear")
        + tr("R15", tc("2.4 bar", down), "2.9 bar")
        + tr("R16", tc("", under), tc(r("3.0", "<w:dstrike/>") + r("3.1 bar")))
        + tr("R17", "9 bar", "9 bar", look="<w:del/>")
        + tr(tc("2 bar", wide), look='<w:gridBefore w:val="1"/>')
    )
    assert lines(write(f"<w:tbl>{table}</w:tbl>")) == [
        "| Tyre | Laden, Front | Laden, Rear |",
        "|---|---|---|",
        "| R15 | 2.4 bar | 2.9 bar |",
        "| R16 | 2.4 bar | 3.1 bar |",
        "|  | 2 bar | 2 bar |",
    ]


def test_headings_are_known_by_style_or_by_look(write):
    text, ours = p("Fill the axle with gear oil, up to the plug."), '<w:pStyle w:val="Ours"/>'
    body = p("2.1 Front axle", look=ours) + text + p(r("2.2 Rear axle", "<w:b/>")) + text + p(r("Caution", "<w:b/>"))
    body += step("Brakes", look=ours) + text
    headings = [block for block in content_of(write(body)).blocks if isinstance(block, Heading)]
    assert headings == [Heading(2, "2.1 Front axle"), Heading(2, "2.2 Rear axle"), Heading(2, "1. Brakes")]


def test_what_can_t_be_read_is_marked_and_its_place_named(write):
    path = write(p("Belt", look='<w:pStyle w:val="Ours"/>') + p("Set 1", "<w:r><w:object/></w:r>", " in."))
    assert lines(path)[1] == "Set 1\ufffd in." and "under “Belt”" in content_of(path).notes[0]


def test_pictures_are_never_unpacked_and_a_lying_size_unpacks_no_more(write):
    with zipfile.ZipFile(path := write(p("Oil")), "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("word/media/scan.png", bytes(20 * 2**20))
    with zipfile.ZipFile(bomb := path.with_name("b.docx"), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("word/document.xml", bytes(20 * 2**20))
        archive.filelist[0].file_size = 100
    tracemalloc.start()
    assert lines(path) == ["Oil"]
    with pytest.raises(Unreadable, match="is broken"):
        content_of(bomb)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * 2**20


def test_no_entity_reads_the_server_s_files(tmp_path):
    (secret := tmp_path / "secret").write_text("hush")
    spaces = f'xmlns:w="{TRANSITIONAL.format("wordprocessingml", "main")}"'
    xml = f'<!DOCTYPE d [<!ENTITY e SYSTEM "{secret.as_uri()}">]><w:d {spaces}><w:body>{p("Oil&e;")}</w:body></w:d>'
    with zipfile.ZipFile(path := tmp_path / "a.docx", "w") as archive:
        archive.writestr("word/document.xml", xml)
    assert lines(path) == ["Oil"]
