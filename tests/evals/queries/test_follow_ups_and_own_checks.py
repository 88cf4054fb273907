"""The fields whose items are not facts, in every format."""

import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.errors import Refused
from evals.domain.spec import QuerySpec
from evals.models import Query
from evals.queries.formats import FORMATS
from evals.queries.formats.base import Cell
from evals.queries.formats.values import as_cell, shaped
from tests.support.plugins import install

SAID = [{"role": "user", "content": "Front?"}, {"role": "assistant", "content": "25 Nm."}]


@pytest.fixture(autouse=True)
def team(monkeypatch, tmp_path):
    install(monkeypatch, tmp_path)


def sheet(**cells):
    csv.writer(text := io.StringIO()).writerows([cells, cells.values()])
    return text.getvalue()


@pytest.mark.parametrize(
    ("cell", "history"),
    [
        ("Front | left?", ["Front | left?"]),
        ("1. Front?\n2. Left?", ["Front?", "Left?"]),
        ("User: Front?\nUser: Left?", ["Front?", "Left?"]),
        ("User: Front?\r\nAssistant: 25 Nm.", SAID),
        ("Q: Front?\n\nA: 25 Nm.", SAID),
        ("**Technician:** Front?\n**Bot:** 25 Nm.", SAID),
        ("Model: F150, which oil?", ["Model: F150, which oil?"]),
        (json.dumps(SAID), SAID),
        (repr(SAID), SAID),
        ('[["Front?", "25 Nm."]]', SAID),
        ("[('Front?', '25 Nm.')]", SAID),
        ('[{"type": "human", "content": "Front?"}, {"type": "ai", "content": "25 Nm.", "id": 7}]', SAID),
    ],
)
def test_a_history_is_read_as_people_type_it(read, cell, history):
    assert read(sheet(Question="Rear?", **{"Chat history": cell})) == [{"query": "Rear?", "history": history}]


def test_a_history_may_have_a_column_for_each_turn(read):
    assert read("History 1,History 2,Question\nFront?,Left?,Rear?")[0]["history"] == ["Front?", "Left?"]


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("history", "Front?\nAssistant: 25 Nm.", "first line names no speaker"),
        ("history", "User: Front? Assistant: 25 Nm.", "two speakers on one line"),
        ("history", '[{"role": "user", "content": "Front?"', "starts like JSON"),
        ("history", '[{"role": "tool", "content": "x"}]', "the role of turn 1"),
        ("history", json.dumps(["Hello", *SAID]), "mixes texts"),
        ("history", "User: Front?\nAssistant:", "turn 2: is blank"),
        ("history", "Front?\n" * 41, "at most 40"),
        ("must_match", "(?=a)", "no lookaround"),
        ("reply_conditions", "route == manuals", "a field named manuals"),
        ("python_checks", "max_wrods", "No check named max_wrods"),
        ("python_checks", 'max_words {"limt": 3}', "missing a required argument"),
        ("python_checks", "max_words 80", "Write a name and its arguments"),
    ],
)
def test_a_bad_cell_is_refused_with_its_row_and_column(read, column, cell, message):
    with pytest.raises(Refused, match=f"row 2, column “{column}”: .*{message}"):
        read(sheet(query="Rear?", **{column: cell}))


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_back_what_it_was_given(read, name):
    queries = [
        {"query": "a", "history": SAID, "must_match": ["a | b", "- x", "[0]"], "must_not_match": [" x ", "1.50"]},
        {"query": "a", "history": ["User: odd", "two\nlines"], "reply_conditions": ["a[] | length(@) > `1`"]},
        {"query": "a", "history": SAID[:1], "python_checks": [{"name": "is_json"}], "must_match": ["=a"]},
        {"query": "b", "history": ["3-5"], "python_checks": [{"name": "returns", "args": {"value": ["1", 2.5, None]}}]},
    ]
    assert read(b"".join(FORMATS[name].write(queries)), f"q.{name}") == queries


_TEXTS = st.lists(st.sampled_from(["User:", "A:", "\n", " ", "- ", "[", '"', "]", "{", "x", "1."]), max_size=5)
_TURN = _TEXTS.map("".join).filter(str.strip)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(_TURN, min_size=1, max_size=3), st.booleans())
def test_any_history_survives_a_cell(texts, as_messages):
    turns = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]
    history = QuerySpec(query="q", history=turns if as_messages else texts).as_json()["history"]
    assert shaped(Cell(as_cell(history, "history", keeps_text=False)), "history") == history


def test_one_question_after_two_histories_is_two_queries(bring):
    rows = [{"query": "Rear?", "history": [text], "facts": "40 Nm"} for text in ("Front nut?", "Front tyre?")]
    assert (bring(rows).created, bring(rows).unchanged, Query.objects.count()) == (2, 2, 2)


@pytest.mark.parametrize("name", ["q.json", "q.jsonl", "q.csv"])
def test_deepevals_conversational_goldens_become_follow_ups(read, name):
    turns = [*SAID, {"role": "user", "content": "Rear?"}, {"role": "assistant", "content": "No idea."}]
    golden = {
        "scenario": "A technician asks about axle nuts",
        "turns": [turn | {"user_id": None, "retrieval_context": None, "metadata": None} for turn in turns],
        "expected_outcome": "Gives the rear torque.",
        "user_description": "In a hurry",
        "name": None,
        "expectations": {"model": None, "must": [], "must_not": ["guess"]},
    }
    cells = {key: json.dumps(value) if isinstance(value, list | dict) else value for key, value in golden.items()}
    content = {"q.json": json.dumps([golden]), "q.jsonl": [golden], "q.csv": sheet(**cells)}[name]
    assert read(content, name) == [
        {"query": "Rear?", "history": SAID, "rubric": "Gives the rear torque.\nMust not: guess"}
    ]
    assert "Left out the assistant's last turn" in read.notes


@pytest.mark.parametrize(
    ("kind", "value", "fields"),
    [
        ("regex", r"\d+ Nm", {"must_match": [r"\d+ Nm"]}),
        ("not-regex", "sorry", {"must_not_match": ["sorry"]}),
        ("starts-with", "1. (a) ", {"must_match": [r"^1\. \(a\) "]}),
        ("not-starts-with", "As an AI", {"must_not_match": ["^As an AI"]}),
        ("not-equals", "?", {"must_not_match": [r"^\?$"]}),
        ("is-json", None, {"python_checks": [{"name": "is_json"}]}),
        ("is-json", {"type": "object"}, {}),
    ],
)
def test_promptfoos_matching_assertions_become_own_checks(read, kind, value, fields):
    test = {"vars": {"question": "Oil?"}, "assert": [{"type": kind, "value": value}]}
    assert read(json.dumps({"tests": [test]}), "q.json") == [{"query": "Oil?", **fields}]
    assert ("Left out the assertion" in read.notes) == (not fields)


def test_a_misspelt_history_is_refused_and_not_dropped(read):
    with pytest.raises(Refused, match=r"“histroy”: .* Rename it to history"):
        read("query,histroy\nRear?,Front?")
