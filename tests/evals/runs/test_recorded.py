"""`nightly_eval --answers FILE`."""

import json
import random
from contextlib import suppress

import pytest

from core.errors import Refused
from evals.models import Run, Target
from evals.queries.formats.base import Notes
from evals.queries.formats.spreadsheets import write_rows
from evals.runs.answer_files import read_answers
from tests.support.assistant import OFF, RIGHT, TORQUE, UNSURE, WRONG, command


@pytest.fixture
def graded(tmp_path):
    def run(rows, *options, name="answers.jsonl"):
        text = rows if isinstance(rows, str) else "\n".join(map(json.dumps, rows))
        (tmp_path / name).write_text(text)
        return command("nightly_eval", "--answers", tmp_path / name, *options)

    return run


def results(ran, field="outcome"):
    return [result[field] for result in ran.json["runs"][0]["results"]]


def rows_of(text, name):
    return read_answers(text if isinstance(text, bytes) else text.encode(), filename=name, notes=Notes())


def test_one_failed_answer_is_a_regression_with_no_target(rig, graded):
    rig.add("a", "b", "c")
    rig.lock()
    Target.objects.all().delete()
    answers = [("A?", RIGHT), ("b", WRONG), ("c", RIGHT), ("c", WRONG), ("c", "")]
    ran = graded([{"query": query, "answer": answer} for query, answer in answers], "--json")

    assert (ran.code, ran.json["runs"][0]["staging"]) == (3, True)
    assert results(ran, "change") == ["unchanged", "regression", "regression"]
    assert results(ran, "attempts") == [1, 1, 2]
    again = command("regrade", "--namespace", "acme", "--run", ran.json["runs"][0]["id"], "--json")
    assert results(again, "change") == results(ran, "change")


def test_an_unsure_answer_only_needs_review(rig, graded):
    rig.add("a", **TORQUE)
    rig.assistant.default = "Tighten it to 25 Nm."
    rig.lock()

    assert graded([{"query": "a", "answer": UNSURE}]).code == 4
    assert graded([{"query": "a", "answer": UNSURE}, {"query": "a", "answer": OFF}]).code == 3


@pytest.mark.parametrize("status", ["golden", "approved"])
def test_strays_and_gaps_are_named_and_a_gap_is_not_green(rig, graded, status, tmp_path):
    rig.add("a"), rig.add("forgotten", status=status), rig.add("old", status="retired")
    rig.lock()
    reports = [f"--{kind}={tmp_path / kind}" for kind in ("markdown", "junit", "html")]
    ran = graded([{"query": query, "answer": RIGHT} for query in ("a", "stray", "old")], *reports)

    assert ran.code == 4
    for report in (ran.out, *((tmp_path / kind).read_text() for kind in ("markdown", "junit", "html"))):
        assert "forgotten" in report
        assert "line 2, “stray”: no query has this text" in report
        assert "line 3, “old”: its query is retired" in report


def test_follow_ups_and_variants_match_by_id_history_or_vars(rig, graded):
    rig.add("And the rear?", history=["Front bolts?"])
    rig.add("And the rear?", history=["Front nuts?"], id="nuts")
    rig.add("Bolts?", vars={"model": 150}), rig.add("Bolts?", vars={"model": 200})
    said = [{"role": "user", "content": "front bolts"}, {"role": "assistant", "content": "Two."}]
    rows = [
        {"query": "And the rear?", "history": said, "answer": RIGHT},
        {"id": "nuts", "answer": WRONG},
        {"query": "Bolts?", "vars": {"model": "150"}, "answer": RIGHT},
        {"query": "And the rear?", "answer": RIGHT},
        {"query": "Bolts?", "answer": RIGHT},
    ]
    ran = graded(rows, "--json")

    assert results(ran) == ["passed", "failed", "passed", "error"]
    history, variables = ran.json["runs"][0]["recorded"]["unmatched_rows"]
    assert "its history differs" in history
    assert "several queries ask this" in variables


def test_what_the_file_does_not_record_is_an_error_and_no_regression(rig, graded):
    rig.add("a", expected_sources=["Manual"])

    assert "no such column" in results(graded([{"query": "a", "answer": RIGHT}], "--json"), "error")[0]
    assert results(graded([{"query": "a", "answer": RIGHT, "sources": []}], "--json")) == ["failed"]
    assert results(graded(f"query,answer,sources\na,{RIGHT},Manual", "--json", name="a.csv")) == ["passed"]


def test_a_run_of_recorded_answers_can_be_locked_and_limited_to_a_tag(rig, graded):
    rig.add("a", tags=["pump"]), rig.add("b")
    rows = [{"query": query, "answer": RIGHT} for query in "ab"]
    graded(rows)

    assert command("lock_baseline", "--namespace", "acme", "--run", Run.objects.get().pk).code == 0
    ran = graded(rows, "--tag", "pump", "--json")
    assert (ran.code, results(ran, "query"), ran.json["runs"][0]["recorded"]["unmatched"]) == (0, ["a"], 0)
    assert not rig.assistant.calls


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "Question;Response;Context\nq;Three.;It has 3."),
        ("ragas.csv", "user_input,retrieved_contexts,response,reference\nq,['It has 3.'],Three.,3"),
        ("a.yaml", "answers:\n- {query: q, answer: Three., sources: [{title: Manual, text: It has 3.}]}"),
        ("a.json", '{"question": ["q"], "answer": ["Three."], "contexts": [["It has 3."]]}'),
        (
            "deepeval.json",
            '[{"input": "q", "actualOutput": "Three.", "context": ["Ideal."], "retrievalContext": ["It has 3."]}]',
        ),
        ("langsmith.jsonl", '{"inputs": {"question": "q"}, "outputs": {"answer": "Three.", "context": "It has 3."}}'),
        ("both.jsonl", '{"query": "q", "answer": "Three.", "sources": ["Manual"], "context": ["It has 3."]}'),
    ],
)
def test_other_tools_spellings_are_read(name, text):
    [row] = rows_of(text, name)

    assert (row.query, row.reply.answer, row.reply.sources[0].text) == ("q", "Three.", "It has 3.")


def test_a_figure_that_a_row_lacks_is_unknown():
    rows = rows_of("query,answer,confidence,latency_ms\nq,3,NaN,n/a\nq,3,80%,812.6", "a.csv")

    assert [(row.reply.confidence, row.reply.latency_ms) for row in rows] == [(None, None), (0.8, 813)]


def test_a_sheet_may_name_its_queries_by_id_alone():
    [row] = rows_of(write_rows(["id", "answer"], [["0042", "-5 °C"]]), "a.csv")

    assert (row.id, row.reply.answer) == ("0042", "-5 °C")


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("a.csv", "query,expected_answer\nq,3", "row 2: nothing here could be the answer"),
        ("a.csv", "query,answer,response\nq,3,4", "each of “answer”, “response” could be the answer"),
        ("a.csv", "query,answer\nq,3\n,4", "row 3: its query and id are blank"),
        ("a.csv", "query,answer,latency_ms\nq,3,slow", "row 2, column “latency_ms”"),
        ("a.csv", 'query,answer,sources\nq,3,"[{""title"": "', "row 2, column “sources”"),
        ("a.csv", "query;answer;latency_ms\nq;3;1.200", "may mark thousands"),
        ("a.jsonl", '{"answer": "3"}', "line 1: nothing here names the query"),
        ("a.jsonl", '{"query": "q", "answer": ["3"]}', "line 1, column “answer”"),
        ("a.jsonl", '{"query": "q", "answer": "3", "history": [{}]}', "line 1, column “history”"),
        ("a.json", "[]", "holds no answers"),
    ],
)
def test_a_bad_file_is_refused_by_row_and_column(name, text, said):
    with pytest.raises(Refused, match=said):
        rows_of(text, name)


def test_any_shape_of_row_is_read_or_refused():
    dice = random.Random(17)
    names = ["id", "query", "answer", "sources", "context", "history", "vars", "vars.a", "confidence", "outputs"]
    values = [None, "", "a\x00\ud800", 0, 1.5, True, [], [[]], ["a", 1, None], {}, {"answer": {}}, [{"text": 1}]]
    read = []
    for _ in range(2000):
        row = {"query": "q", "answer": "a"} | {name: dice.choice(values) for name in dice.sample(names, 2)}
        with suppress(Refused):
            read += rows_of(json.dumps(row), "a.jsonl")

    assert len(read) > 500
    assert all((row.id or row.query) and "\x00" not in row.reply.answer for row in read)
