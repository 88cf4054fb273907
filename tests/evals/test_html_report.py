import re

import pytest

from evals.reports import html
from facts.layout import Piece
from tests.support.assistant import RIGHT, WRONG, command


@pytest.fixture
def page(tmp_path):
    def write(*arguments):
        command(*arguments, "--html", tmp_path / "report.html")
        return (tmp_path / "report.html").read_text()

    return write


def test_it_marks_before_and_after_worst_first_and_keeps_text_as_text(rig, page, tmp_path):
    rig.add("known failure", "fine", "<b>fell</b>")
    rig.assistant.script("known failure", WRONG)
    rig.lock()
    command("export_baseline", "--namespace", "acme", tmp_path / "baseline.json")
    rig.assistant.script("<b>fell</b>", f"{WRONG} <script>alert(1)</script>")

    for text in (
        page("nightly_eval"),
        page("nightly_eval", "--baseline", tmp_path / "baseline.json"),
        page("regrade", "--namespace", "acme"),
    ):
        assert re.findall(r"<h3[^>]*>(.*?)</h3>", text) == ["&lt;b&gt;fell&lt;/b&gt;", "known failure"]
        marks = re.findall(r'<mark class="pl-mark (\w+)" title[^>]*>(.*?)</mark>', text)
        assert marks[:2] == [("good", "3 bolts"), ("bad", "4 bolts")]
        assert not re.search(r"<script|src=|url\(|https?:", text)


def test_a_large_run_is_cut_and_says_so(rig, page, monkeypatch):
    rig.add_many(5, status="trial")
    rig.assistant.default = WRONG
    monkeypatch.setattr(html, "MAX_RESULTS", 3)
    assert "and 2 more" in page("nightly_eval")
    monkeypatch.setattr(html, "MAX_RESULT_CHARS", 10)
    assert "and 4 more" in page("nightly_eval")


def test_a_long_answer_keeps_its_miss():
    filler = [Piece("word " * 500), Piece(RIGHT, "met")] * 50
    short = html.shortened([*filler, Piece("4 bolts", "missed"), *filler])

    assert Piece("4 bolts", "missed") in short
    assert sum(len(piece.text) for piece in short) < 2 * html.ANSWER_CHARS
