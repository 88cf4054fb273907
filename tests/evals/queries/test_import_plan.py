import json

import pytest

from evals.models import Query
from evals.queries import store
from evals.queries.exports import export_queries
from evals.queries.formats import FORMATS
from evals.queries.imports import OLD_EXPORT, REMOVES_CHECKS
from tenants.scoping import within
from tests.support.assistant import command

OIL = {"query": "Oil?", "expected_facts": ["3 L"]}
FULL = OIL | {
    "status": "golden",
    "type": "service",
    "tags": ["engine"],
    "forbidden_facts": ["diesel"],
    "required_warnings": ["oil is hot", "wear gloves"],
    "expected_sources": ["manual"],
    "max_source_rank": 2,
    "check_citations": True,
    "max_latency_ms": 900,
    "reference_answer": "3 L. Use a funnel.",
    "optional_claims": ["Use a funnel"],
}
PROSE = "It takes four litres when the filter is changed at the same time as the oil."


def stored():
    return Query.objects.get().content


def exported():
    return json.loads(export_queries(format="jsonl"))


@pytest.mark.parametrize(
    ("filename", "content", "change"),
    [
        ("q.csv", "question,facts\nOil?,4 L", {"expected_facts": ["4 L"]}),
        ("q.csv", "question,answer\nOil?,4 L", {"expected_facts": ["4 L"]}),
        ("q.csv", "question,Column B\nOil?,4 L", {}),
        ("q.jsonl", [{"query": "Oil?", "tags": []}], {"tags": None}),
    ],
)
def test_an_absent_column_changes_nothing(bring, filename, content, change):
    bring([FULL])
    report = bring(content, filename, remove_checks=True)
    assert stored() == {name: value for name, value in (FULL | change).items() if value}
    assert "Kept the stored forbidden_facts" in "".join(report.notes)


def test_a_variable_with_no_column_is_kept(bring):
    bring([OIL | {"id": "oil", "vars": {"model": "F150", "hp": "150", "year": "2020"}}])
    bring("id,query,vars.model,vars.year\noil,Oil?,F200,", "q.csv")
    assert stored()["vars"] == {"model": "F200", "hp": "150"}


def test_a_file_without_the_edited_column_has_not_caught_up_with_the_edit(bring):
    bring([OIL])
    query = Query.objects.get()
    store.edit_query(query=query, spec=query.spec.changed(expected_facts=["4 L"]), actor="bob")
    assert bring([{"query": "Oil?"}]).unchanged == bring([OIL]).left_alone == 1


@pytest.mark.parametrize(
    ("filename", "content", "line", "gone"),
    [
        ("q.csv", "query,forbidden\nOil?,", "- forbidden facts: diesel", "forbidden_facts"),
        ("q.csv", "query,check_citations\nOil?,no", "- check citations: yes", "check_citations"),
        ("q.csv", "query,expected_sources\nOil?,", "- expected sources: manual", "max_source_rank"),
        ("q.jsonl", [OIL | {"reference_answer": None}], "- reference answer: 3 L.", "optional_claims"),
        ("q.jsonl", [OIL | {"warnings": ["oil is hot"]}], "- required warnings: wear gloves", ""),
        ("q.jsonl", [OIL | {"warnings": ["oil is hot"] * 2}], "- required warnings: wear gloves", ""),
        ("promptfoo.csv", "query,__expected\nOil?,3 L", "- max latency ms: 900", "forbidden_facts"),
    ],
)
def test_a_removal_is_shown_and_happens_only_when_asked_for(bring, filename, content, line, gone):
    bring([FULL])
    report = bring(content, filename)
    assert (report.rows[0].reason, stored()) == (REMOVES_CHECKS, FULL)
    assert line in "\n".join(report.lines())
    report = bring(content, filename, remove_checks=True)
    assert report.updated == 1 and gone not in stored() and line in "\n".join(report.lines())


def test_a_replaced_check_is_imported_and_shown(bring):
    bring([OIL])
    lines = bring([OIL | {"expected_facts": ["4 L"]}]).lines()
    assert lines[1:] == ["Checks replaced:", "  line 1: Oil?", "    - expected facts: 3 L", "    + expected facts: 4 L"]


def test_an_expected_text_that_grew_does_not_leave_its_old_value_behind(bring):
    bring([OIL])
    grown = [{"query": "Oil?", "expected": PROSE}]
    assert bring(grown).left_alone == bring(grown, remove_checks=True).updated == 1
    assert stored() == {"query": "Oil?", "status": "golden", "reference_answer": PROSE}


def test_both_commands_remove_checks_only_with_the_flag(bring, tmp_path):
    bring([FULL])
    (tmp_path / "a.csv").write_text("query,forbidden\nOil?,")
    (tmp_path / "b.csv").write_text("query,warnings\nOil?,")
    (tmp_path / "c.yaml").write_text("namespaces: [{slug: acme, queries: b.csv}]")
    for field, arguments in {
        "forbidden_facts": ("import_queries", "--namespace", "acme", tmp_path / "a.csv"),
        "required_warnings": ("configure", tmp_path / "c.yaml"),
    }.items():
        ran = command(*arguments)
        assert ran.code == 0 and "--remove-checks" in ran.out and field in stored()
        assert command(*arguments, "--remove-checks").code == 0 and field not in stored()


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("change", [{"expected_facts": ["4 L"]}, {"status": "approved"}])
def test_an_old_export_undoes_no_later_import(bring, format, change):
    bring([OIL])
    old = export_queries(format=format)
    bring([exported() | change])
    assert bring(old, f"q.{format}", remove_checks=True).rows[0].reason == OLD_EXPORT
    assert stored() == OIL | {"status": "golden"} | change


def test_one_export_may_be_edited_and_imported_many_times_but_not_over_anothers_edit(bring):
    bring([OIL])
    row = exported()
    assert [bring([row | {"expected_facts": [fact]}], "mine.jsonl").updated for fact in ("4 L", "5 L")] == [1, 1]
    assert bring([row | {"expected_facts": ["4 L"]}], "mine.jsonl").left_alone == 1
    assert bring([row | {"expected_facts": ["6 L"]}], "yours.jsonl").left_alone == 1
    assert bring([row | {"expected_facts": ["5 L"], "tags": ["new"]}], "yours.jsonl").updated == 1


def test_another_namespace_follows_newer_exports_and_not_older_ones(bring, outsider):
    rows = []
    for fact in ("3 L", "4 L"):
        bring([OIL | {"expected_facts": [fact]}])
        rows.append(exported())
    with within(outsider):
        actions = [bring([row], into=outsider).rows[0].action for row in (*rows, rows[0])]
    assert actions == ["created", "updated", "left alone"]
