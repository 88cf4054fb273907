from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from knowledge.documents import readers
from knowledge.documents.blocks import Heading, as_text
from knowledge.documents.readers import html

FILES = Path(__file__).with_name("files")


def text_of(content):
    return "\n".join(map(as_text, content.blocks))


def read(markup):
    return text_of(html.parse(markup))


def rows(markup):
    table = html.parse(f"<table>{markup}</table>").blocks[-1]
    return ["|".join(row) for row in (table.header, *table.rows)]


def test_a_bulletin_reads_without_its_struck_values():
    content = readers.read(FILES / "struck.html", "struck.html")
    said = ["Tighten the blade bolt to 60 Nm.", "Set the gap to 0.8 mm.", "Fill with 3 L.", "Inflate to 2.4 bar."]
    assert text_of(content).split("\n")[1:] == said
    assert content.notes == ["Left out struck or deleted text in 4 places: “45 Nm”, “0.6 mm”, “2 L”, …"]


def test_powers_footnote_marks_and_fractions_keep_apart_from_their_numbers():
    text = text_of(readers.read(FILES / "superscript.html", "superscript.html"))
    assert "10⁶ ohm" in text and "85¹ Nm" in text and "a 1 1/2 in socket" in text


@pytest.mark.parametrize(
    ("sheet", "old"),
    [
        ("", "<S><b>2</b></S>"),
        ("", '<span style="color:red; TEXT-DECORATION : underline Line-Through red">2</span>'),
        ("", '<span style="text-decoration-line:line-through">2</span>'),
        ("", '<span class="x strikethrough">2</span>'),
        ("", '<span style="display:none">2</span>'),
        ("", '<span style="visibility:hidden">2</span>'),
        ("", "<span hidden>2</span>"),
        ("<!-- .c1, .c2 {text-decoration:line-through} -->", '<span class="c2">2</span>'),
        ("@media screen {p > [data-old] {text-decoration:line-through}}", "<i data-old>2</i>"),
        ("a:::b {display:none} #a {display:none} i {display:inline}", '<i id="a">2</i>'),
        ("i {display:none !important}", '<i style="display:inline">2</i>'),
    ],
)
def test_struck_and_hidden_text_is_left_out_and_reported(sheet, old):
    content = html.parse(f"<style>{sheet}</style><p>Fill with {old}3 L.</p>")
    assert text_of(content) == "Fill with 3 L." and "“2”" in content.notes[0]


@pytest.mark.parametrize(
    ("sheet", "shown"),
    [
        ("", '<s style="text-decoration:none">3</s>'),
        ("@media print {i {display:none}}", "<i>3</i>"),
        ("i::before {display:none} i:hover {text-decoration:line-through}", "<i>3</i>"),
        (".tab-pane {display:none}", '<i class="tab-pane">3</i>'),
        ("body {display:none}", "3"),
        ("", '<span class="lightning-strike">3</span>'),
    ],
)
def test_text_that_a_reader_can_see_stays(sheet, shown):
    assert read(f"<style>{sheet}</style><p>Fill with {shown} L.</p>") == "Fill with 3 L."


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("12 m<sup>3</sup>/h", "12 m³/h"),
        ('10<span style="vertical-align:super">-3</span> s', "10⁻³ s"),
        ("2<sup>3</sup>&frasl;<sub>16</sub>in", "2 3/16 in"),
        ("<sup>3</sup>/<sub>8</sub> in, or 1<sup>1</sup>/2 in", "3/8 in, or 1 1/2 in"),
        ("85<sup>1</sup>/90<sup>2</sup> Nm", "85¹/90² Nm"),
        ('5 m<sup><a href="#n">2</a></sup> of hose', "5 m⁽²⁾ of hose"),
        ('10<a class="footnote-ref" href="#n">3</a> Nm', "10⁽³⁾ Nm"),
        ("15<sup>V</sup> and the 2<sup>nd</sup>", "15^(V) and the 2nd"),
        ("CO<sub>2</sub> at 101<sub>2</sub>", "CO2 at 101₂"),
        ('12 <font face="Symbol">W</font>, 5 <i style="font-family:Symbol">m</i>F', "12 Ω, 5 µF"),
        ("1<math><mfrac><mn>1</mn><mn>2</mn></mfrac></math> in", "1 1/2 in"),
        ("<math>\n<mn>0.15</mn>\n<mo>±</mo>\n<mn>0.05</mn>\n</math> mm", "0.15±0.05 mm"),
        ("<math><msup><mn>10</mn><mrow><mo>−</mo><mn>6</mn></mrow></msup></math>", "10⁻⁶"),
        (
            "<math><mfrac><mrow><mi>a</mi><mo>+</mo><mn>1</mn></mrow><msqrt><mn>3</mn></msqrt></mfrac></math>",
            "(a+1)/(√3)",
        ),
        (
            "<math><semantics><mfrac><mn>3</mn><mn>8</mn></mfrac><annotation>\\frac38</annotation></semantics></math>"
            '<span class="katex-html">83</span> in',
            "3/8 in",
        ),
        (
            '<p dir="rtl">הדק ל&rlm;&#x202a;2&lrm;7 Nm&#x202c; \ufedf\ufee0\ufe92\ufeae\ufecf\ufef2</p>',
            "הדק ל27 Nm للبرغي",
        ),
        ('<ol type="a" start="2"><li>Drain<li><s>Flush</s><li>Fill<li value="9">Run</ol>', "b. Drain\nd. Fill\ni. Run"),
        ('<ol reversed style="list-style:upper-roman"><li>Drain<li>Fill</ol>', "II. Drain\nI. Fill"),
    ],
)
def test_formatting_keeps_its_meaning(markup, text):
    assert read(markup) == text


@pytest.mark.parametrize(
    "header",
    [
        "<thead><tr><th rowspan=2>Tyre<th colspan=2>Laden<tr><th>Front<th>Rear</thead>",
        "<tr><td rowspan=2>Tyre<td colspan=2>Laden<tr><td>Front<td>Rear",
        "<tr><td><td colspan=2>Laden<tr><td>Tyre<td>Front<td>Rear",
        "<tr><td colspan=3>Pressures<tr><td>Tyre<td colspan=2>Laden<tr><td><td>Front<td>Rear",
        "<tr><th>Tyre<th>Laden<th>Laden<tr><td><th>Front<th>Rear",
    ],
)
def test_a_column_under_two_headers_has_both_names(header):
    assert rows(f"{header}<tr><td>R16<td>2.4 bar<td>2.9 bar") == [
        "Tyre|Laden, Front|Laden, Rear",
        "R16|2.4 bar|2.9 bar",
    ]


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<tr><td>Oil<td colspan=2>1.4 L<tr><td>Air<td>8 bar<td>9 bar", ["Oil|1.4 L|1.4 L", "Air|8 bar|9 bar"]),
        ("<tr><td>Oil<td rowspan=0>1 L<td>2 L<tr><td>Fuel<td>3 L", ["Oil|1 L|2 L", "Fuel|1 L|3 L"]),
        ("<tr><td>Oil<td class=struck>1 L<td>2 L<tr style='text-decoration:line-through'><td>a<td>b", ["Oil||2 L"]),
        ("<tr><td>Oil<td hidden>7<td>1 L<td><ul><li>2 L</ul><tr hidden><td>a<td>b", ["Oil|1 L|• 2 L"]),
        ("<tr><td>Oil<td>1 L<td><table><tr><th>Dry<th>Wet<tr><td>2<td>3</table>", ["Oil|1 L|Dry: 2, Wet: 3"]),
    ],
)
def test_each_value_stays_under_its_model(markup, expected):
    assert rows(f"<tr><th>Item<th>KP-30<th>KP-45{markup}") == ["Item|KP-30|KP-45", *expected]


def test_a_row_of_values_is_not_taken_into_a_merged_header():
    markup = "<tr><th>Item<th colspan=2>Range<tr><td>Gap<td>0.6 mm<td>0.8 mm<tr><td>Idle<td>750<td>850"
    assert rows(markup) == ["Item|Range|Range", "Gap|0.6 mm|0.8 mm", "Idle|750|850"]


@pytest.mark.parametrize(
    ("markup", "is_heading"),
    [
        ("<p><b>2.2 Rear axle</b></p>", True),
        ("<p><strong>2.2</strong> <strong>Rear axle</strong><br>Fill it.</p>", True),
        ('<div style="font-weight:700">Rear axle</div>', True),
        ('<p style="font-size:18pt">Rear axle</p>', True),
        ('<div role="heading" aria-level="2">Rear axle</div>', True),
        ("<p><b>Rear</b> axle</p>", False),
        ("<p><b>WARNING</b></p>", False),
        ("<p><b>Never run it dry</b></p>", False),
        ("<p><b>2.4 bar at most</b></p>", False),
        ("<p><b>Torque: high</b></p>", False),
    ],
)
def test_a_bold_or_large_line_is_a_heading(markup, is_heading):
    blocks = html.parse(f"<h2>2.1 Front axle</h2><p>Fill the front axle with gear oil.</p>{markup}<p>Check.</p>").blocks
    assert isinstance(blocks[2], Heading) == is_heading
    assert "2.2" not in markup or blocks[2] == Heading(2, "2.2 Rear axle")


def test_markdown_has_struck_text_and_inline_html(tmp_path):
    struck = '~~2~~3 L, <del>4</del>5 m<sup>3</sup>, <span style="text-decoration:line-through">6</span>7 bar, `~~x~~`'
    (path := tmp_path / "a.md").write_text(f"{struck}\n\n| Part | Nm |\n|-|-|\n| Nut | ~~45~~ 60 |")
    assert text_of(readers.read(path, "a.md")) == "3 L, 5 m³, 7 bar, ~~x~~\n| Part | Nm |\n|---|---|\n| Nut | 60 |"


TAGS = "b sup sub s p table tr td th ol li math mfrac msup h2 br main style pre a img".split()  # noqa: SIM905
PIECES = (
    [f"<{tag}>" for tag in TAGS] + [f"</{tag}>" for tag in TAGS] + ["<td colspan=2>", "<i hidden>", "1", "/", "Oil"]
)


@given(st.lists(st.sampled_from([*PIECES, "\x01", "\x04", "\u200f", " "]), max_size=30))
def test_any_soup_of_tags_reads_without_control_characters(pieces):
    assert read("".join(pieces)).replace("\n", "").isprintable()


@pytest.mark.parametrize(
    "mark",
    [
        "<sup style='vertical-align: baseline; position: relative; top: -.5em'>1</sup>",
        "<span style='font-size: 65%; position: relative; bottom: 1ex'>1</span>",
        "<span style='font-size: 8px; vertical-align: 4px'>1</span>",
    ],
)
def test_small_text_that_a_style_shifts_up_is_a_superscript(mark):
    assert read(f"<p>Tighten to 85{mark} Nm.") == "Tighten to 85¹ Nm."
