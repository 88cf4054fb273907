import pytest

from core.text import without_bars
from evals.reports.answers import answer_line
from tests.support.assistant import command

TABLE = "Use these:\n\n| Part | Count |\n|---|:-:|\n| Cover | 4 bolts |\n| Cap | |\n\nThen refill."
LINE = "Use these: [Part, Count; Cover, 4 bolts; Cap, -] Then refill."


@pytest.mark.parametrize(
    ("answer", "line"),
    [
        (TABLE, LINE),
        ("a | b\n--- | ---\nx \\| y | -5\n- | -", "[a, b; x | y, -5; -, -]"),
        ("Run ls | wc.\n---\nDone", "Run ls | wc. --- Done"),
        ("", ""),
    ],
)
def test_only_a_table_is_rewritten(answer, line):
    assert answer_line(answer) == line


def test_reports_show_a_table_as_rows(rig, tmp_path):
    rig.add("q")
    rig.lock()
    rig.assistant.default = TABLE
    ran = command("nightly_eval", "--namespace", "acme", "--markdown", tmp_path / "report.md")
    assert LINE in ran.out and LINE in (tmp_path / "report.md").read_text()


def test_a_quoted_row_loses_its_bars():
    assert without_bars("| Drain plug | | 25 Nm |") == "Drain plug, 25 Nm"
    assert without_bars("gasket | seal") == "gasket | seal"
