import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.errors import Refused
from evals.queries.formats.base import Notes
from evals.queries.formats.rows import read_rows

OIL = {"query": "Oil?", "expected_facts": ["3 L"]}
LONG = "Drain the oil while the engine is warm, then fit a new washer and refill to the upper mark."


@pytest.mark.parametrize(
    ("filename", "content"),
    [
        ("q.json", json.dumps([OIL])),
        ("q.json", f"```json\n{json.dumps([OIL])}\n```\n"),
        ("q.jsonl", f"\ufeff```\r\n{json.dumps(OIL)}\r\n```"),
        ("q.yaml", "```yaml\n- query: Oil?\n  facts: 3 L\n```\n"),
        ("q.JSON", json.dumps(OIL)),
        ("q.json", json.dumps({"name": "set", "queries": [OIL]})),
        ("q.json", json.dumps({"question": ["Oil?"], "ground_truth": ["3 L"]})),
        ("q.ndjson", f"\ufeff\r\n{json.dumps(OIL)}\r\n\r\n"),
        ("q.yml", "goldens:\n- Question: Oil?\n  facts: 3 L\n  tags:\n"),
        ("deepeval.json", json.dumps([{"input": "Oil?", "actualOutput": "4 L", "expectedOutput": "3 L"}])),
        ("ragas.jsonl", json.dumps({"user_input": "Oil?", "response": "4 L", "reference": "3 L"})),
        ("ragas.csv", "question,answer,contexts,ground_truth\nOil?,4 L,['x'],3 L"),
        ("team.csv", "Question,Answer,Reference\nOil?,3 L,page 12"),
    ],
)
def test_the_usual_shapes_and_names_give_the_same_query(read, filename, content):
    assert read(content, filename) == [OIL]


def test_an_assistants_recorded_answer_is_not_taken_for_the_right_one(read):
    assert read("question,answer,contexts\nOil?,4 L,['x']") == [{"query": "Oil?"}]


def test_ragas_context_ids_and_rubrics_are_checks(read):
    row = {"user_input": "Oil?", "reference_context_ids": [7, "m-2"], "rubrics": {"tone": "Polite."}}
    assert read([row], "q.jsonl") == [{"query": "Oil?", "expected_sources": ["7", "m-2"], "rubric": "tone: Polite."}]


def test_of_ragas_score_levels_only_the_highest_must_be_met(read):
    levels = {"score10_description": "All correct.", "score1_description": "Wrong.", "score9_description": "Nearly."}
    files = {"q.jsonl": [{"user_input": "Oil?", "rubrics": levels}], "q.csv": f'user_input,rubrics\nOil?,"{levels}"'}
    for filename, content in files.items():
        assert read(content, filename) == [{"query": "Oil?", "rubric": "All correct."}]
        assert "highest of a rubric's score levels" in read.notes


@pytest.mark.parametrize(
    "text", [LONG, "エンジンが暖かいうちにオイルを抜き、新しいワッシャーを取り付けて補充します", "##"]
)
def test_an_expected_text_that_is_no_fact_is_a_reference_answer(read, text):
    assert read([{"input": "Oil?", "expected_output": text}], "q.jsonl") == [
        {"query": "Oil?", "reference_answer": text}
    ]


def test_accepted_answers_are_alternatives(read):
    assert read([{"question": "Oil?", "answers": ["3 L", "3.2 qt"]}], "q.jsonl")[0]["expected_facts"] == [
        ["3 L", "3.2 qt"]
    ]


def test_unquoted_scalars_stay_as_typed(read):
    content = "- {id: 007, query: 12, facts: [0042, 1.50, None, off, 50:1, 2024-03-05], vars: {a: 0042, b: 2, c: no}}"
    facts = ["0042", "1.50", "None", "off", "50:1", "2024-03-05"]
    assert read(content, "q.yaml") == [
        {"id": "007", "query": "12", "expected_facts": facts, "vars": {"a": "0042", "b": 2, "c": "no"}}
    ]
    assert read('{"query": "Gap?", "facts": [1.50, "x1 | x2"]}', "q.jsonl")[0]["expected_facts"] == ["1.50", "x1 | x2"]


@pytest.mark.parametrize(
    ("filename", "content", "message"),
    [
        ("q.jsonl", '{"query": "Oil?"}\n\n{"query": ', "line 3, column 11: this is not valid JSON"),
        ("q.jsonl", "[\n]", "line 1: a list starts here"),
        ("q.json", "[null]", "item 1: this is no query"),
        ("q.jsonl", '{"query": "\\ud800"}', "line 1, column “query”"),
        ("q.jsonl", '{"query": "Oil?", "vars": {"a": NaN}}', "line 1, column “vars”"),
        ("q.yaml", "- query: Oil?\n  facts:\n  - torque: 25 Nm", "item 1, column “facts”: must be text"),
        ("q.json", '[{"part": "bolt"}]', "Columns found: “part”"),
        ("q.json", '[{"scenario": "x", "turns": []}]', "simulated conversations"),
        ("q.json", '{"question": ["a", "b"], "ground_truth": ["x"]}', "differ in length"),
        ("q.pdf", "", "Use one of .csv"),
        ("q.yaml", "tests: file://tests.csv", "Import those files"),
        ("q.csv", "left,right,__expected\nx,y,z", "no variable could be the query. Found: “left”, “right”"),
    ],
)
def test_a_wrong_file_is_refused_with_the_place_and_the_cause(read, filename, content, message):
    with pytest.raises(Refused, match=message):
        read(content, filename)


@pytest.mark.parametrize(
    ("cell", "checks"),
    [
        ("3 L", {"expected_facts": ["3 L"]}),
        ("torque: 25 Nm", {"expected_facts": ["torque: 25 Nm"]}),
        ("icontains: 3,5 L", {"expected_facts": ["3,5 L"]}),
        ('contains-all:"3,5 L", filter', {"expected_facts": ["3,5 L", "filter"]}),
        ("contains-any:gasket,seal", {"expected_facts": [["gasket", "seal"]]}),
        ("not-icontains:diesel", {"forbidden_facts": ["diesel"]}),
        ("grade:Is polite", {"rubric": "Is polite"}),
        ("similar(0.8):Three litres", {"reference_answer": "Three litres"}),
        ("latency(900)", {"max_latency_ms": 900}),
        ("is-refusal", {"must_abstain": True}),
    ],
)
def test_promptfoo_assertions_become_checks(read, cell, checks):
    escaped = cell.replace('"', '""')
    assert read(f'model,question,__expected1\nF150,Oil?,"{escaped}"') == [
        {"query": "Oil?", "vars": {"model": "F150"}, **checks}
    ]


@pytest.mark.parametrize(
    "cell", ["is-xml", "regex:(?=a)b", "fn:true", "file://x.py", "not-contains-all:x", "contains:{"]
)
def test_an_assertion_that_we_cannot_express_is_reported(read, cell):
    assert read(f"topic,__expected\nOil,{cell}") == [{"query": "Oil"}]
    assert f"Left out the assertion “{cell.partition(':')[0]}”, which no check here expresses (row 2)" in read.notes


def test_a_promptfoo_config_adds_its_defaults_to_each_test(read):
    config = """
    prompts: ["{{question}}"]
    defaultTest: {vars: {amount: 3 L}, assert: [{type: not-contains, value: diesel}]}
    tests:
      - vars: {question: ["Oil?", "Öl?"]}
        metadata: {tags: [service]}
        assert:
          - {type: assert-set, assert: [{type: contains, value: "{{ amount }}"}]}
          - {type: contains, value: litre, transform: output.unit}
    """
    checks = {"vars": {"amount": "3 L"}, "tags": ["service"], "expected_facts": ["3 L"], "forbidden_facts": ["diesel"]}
    assert read(config, "promptfooconfig.yaml") == [{"query": "Oil?", **checks}, {"query": "Öl?", **checks}]
    assert "Left out the assertion “contains”" in read.notes


@pytest.mark.parametrize(
    ("kind", "checks"),
    [
        ("icontains-any", {"expected_facts": [["gasket", "O-ring"]]}),
        ("contains-all", {"expected_facts": ["gasket", "O-ring"]}),
        ("not-contains-any", {"forbidden_facts": ["gasket", "O-ring"]}),
    ],
)
def test_a_promptfoo_list_may_come_from_a_variable(read, kind, checks):
    test = {
        "vars": {"question": "Seal?", "wanted": "gasket,O-ring"},
        "assert": [{"type": kind, "value": "{{ wanted }}"}],
    }
    assert read([test], "q.jsonl") == [{"query": "Seal?", "vars": {"wanted": "gasket,O-ring"}, **checks}]


def test_a_promptfoo_test_may_turn_the_default_assertions_off(read):
    config = """
    defaultTest: {assert: [{type: contains, value: see the manual}]}
    tests:
      - {vars: {query: "Oil?"}, options: {disableDefaultAsserts: true}, assert: [{type: contains, value: 3 L}]}
      - {vars: {query: "Fuel?"}, options: {disableDefaultAsserts: false}}
    """
    assert read(config, "q.yaml") == [OIL, {"query": "Fuel?", "expected_facts": ["see the manual"]}]


@pytest.mark.parametrize(
    ("scoring", "weight", "is_read"),
    [
        ({"threshold": 1}, 1, True),
        ({"threshold": 0.8}, 1, True),
        ({"threshold": 0.5}, 1, False),
        ({"threshold": 0.8}, 9, False),
        ({"threshold": 0}, 1, False),
        ({"assertScoringFunction": "file://score.js"}, 1, False),
    ],
)
def test_a_promptfoo_threshold_is_honoured_or_holds_the_row(bring, scoring, weight, is_read):
    assertions = [{"type": "contains", "value": "3 L", "weight": weight}, {"type": "contains", "value": "SAE 30"}]
    test = {"vars": {"query": "Oil?"}, "assert": assertions}
    [row] = bring([test | scoring]).rows
    assert (row.spec.status, row.spec.expected_facts) == (("golden", ("3 L", "SAE 30")) if is_read else ("pending", ()))
    assert is_read or next(iter(scoring)) in row.reason
    assert bring([test]).rows[0].spec.status == "golden"


def test_a_threshold_counts_in_a_promptfoo_sheet_too(bring):
    report = bring("query,__expected1,__expected2,__threshold\nOil?,3 L,SAE 30,0.5\nFuel?,40 L,diesel,", "q.csv")
    assert [row.spec.status for row in report.rows] == ["pending", "golden"]


KEYS = "query question vars assert type value tests defaultTest metadata __expected facts answers tags rubric id status"
KEYS += " threshold options weight"
WORDS = ["contains", "contains-any", "assert-set", "latency", "equals", "grade", "3 L", "", "{{query}}", "[1]"]
anything = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 2) | st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4),
    max_leaves=8,
)


@given(
    test=st.dictionaries(st.sampled_from(KEYS.split()), anything, max_size=2),
    kind=st.sampled_from(WORDS),
    value=anything,
)
def test_any_shape_is_read_or_refused_and_never_a_crash(test, kind, value):
    test = {"vars": {"query": "Oil?"}, "assert": [{"type": kind, "value": value}]} | test
    for document in (test, [test], {"tests": [test], "defaultTest": value}, [{"query": "Oil?", "answers": value}]):
        for filename in ("q.json", "q.yaml"):
            try:
                assert read_rows(json.dumps(document).encode(), filename=filename, notes=Notes())
            except Refused as error:
                assert filename in str(error)


def test_one_alternative_with_words_is_enough(read):
    row = {"query": "Which sign marks a hazard?", "expected_facts": [["⚠", "warning triangle"]]}
    assert read([row], "q.jsonl") == [row]
