"""Patterns, conditions and Python checks."""

import jmespath
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from evals.domain.conditions import evaluate_conditions
from evals.domain.json_paths import compile_path
from evals.domain.replies import Reply
from evals.domain.spec import QuerySpec
from evals.grading import plugins
from evals.grading.checks import grade
from tests.support.plugins import RELEASED, install

REPLY = {"route": "manuals", "sources": [{"score": 0.9}, {"score": 0.2}], "cached": False, "none": []}


def graded(answer="Order P/N 12345.", **checks):
    return grade(QuerySpec(query="q", **checks), Reply(answer))


@pytest.mark.parametrize(
    ("checks", "outcome"),
    [
        ({"must_match": r"P/N \d{5}\b"}, "passed"),
        ({"must_match": "^order"}, "failed"),
        ({"must_match": "(?i)^order"}, "passed"),
        ({"must_match": ["Order", "absent"]}, "failed"),
        ({"must_match": "12345 "}, "failed"),
        ({"must_not_match": r"\d{6}"}, "passed"),
        ({"must_not_match": "sorry|Order"}, "failed"),
    ],
)
def test_a_pattern_must_or_must_not_match(checks, outcome):
    assert graded(**checks).outcome == outcome


def test_a_match_is_marked_by_characters_and_not_bytes():
    [check] = graded("Größe 🔧 M8 bolt", must_match=r"M\d").checks
    assert check.span == (8, 10)


def test_a_pattern_that_would_backtrack_for_ever_is_settled():
    assert graded("Fit a" + "a" * 5000 + "!", must_match="(a+)+$").outcome == "failed"


def test_too_much_work_for_a_pattern_is_no_pass():
    assert graded("Fit it. " * 5000, must_not_match="x{1000}y{1000}" * 4).outcome == "error"


@pytest.mark.parametrize(
    ("checks", "message"),
    [
        ({"must_match": "(?<=a)b"}, "no lookaround"),
        ({"must_match": "(a"}, "missing"),
        ({"must_match": r"\pL{20}"}, "too large"),
        ({"must_match": " "}, "is blank"),
        ({"reply_conditions": "count > 2"}, "not a valid JMESPath"),
        ({"reply_conditions": 'route != "error"'}, "a field named error"),
        ({"reply_conditions": "cached == false"}, "a field named false"),
        ({"reply_conditions": "size(a) > `1`"}, "no function size"),
        ({"reply_conditions": "(" * 900 + "a" + ")" * 900}, "not a valid JMESPath"),
        ({"python_checks": "os:system"}, "not the name of an installed check"),
    ],
)
def test_a_check_that_cannot_work_is_refused(checks, message):
    with pytest.raises(ValidationError, match=message):
        QuerySpec(query="q", **checks)


@pytest.mark.parametrize(
    ("condition", "held", "reason"),
    [
        ("route == 'manuals'", True, "it holds"),
        ("route == 'web'", False, 'its left side is "manuals"'),
        ("length(sources[?score > `0.5`]) >= `2`", False, "its left side is 1"),
        ("!cached && contains(route, 'man')", True, "it holds"),
        ("length(absent) > `0`", False, "missing from the reply"),
        ("absent > `0`", False, "no such value"),
        ("length(none)", None, "it gives 0, not true or false"),
    ],
)
def test_a_condition_passes_only_if_it_is_true(condition, held, reason):
    [tested] = evaluate_conditions([condition], REPLY)
    assert tested.held is held and reason in tested.reason


@pytest.mark.parametrize(
    "condition",
    [
        "[@, @] | " * 60 + "to_string(@) == 'x'",
        "[@, @] | " * 60 + "@[0] == @[1]",
        "[@, @][] | " * 60 + "length(@) > `0`",
        "route | " + "join('', [@, @]) | " * 60 + "@ == 'x'",
        "route | " + "to_string([@]) | " * 60 + "@ == 'x'",
        "[route] | " + "[@, @][] | " * 13 + "join(join('', @), @) == 'x'",
    ],
)
def test_a_condition_that_grows_without_end_is_stopped(condition):
    [tested] = evaluate_conditions([condition], REPLY)
    assert (tested.held, tested.reason) == (None, "it takes too many steps on this reply. Simplify it")


_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 2) | st.sampled_from(["a", "ab"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=8,
)
_PATHS = st.recursive(
    st.sampled_from(["a", "b", "@", "`1`", "'a'", "a[]", "*", "[0]", "[::-1]"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(
            ["({}) == ({})", "({}) < ({})", "({}) || ({})", "{} | {}", "[{}, {}][]", "contains({}, {})", "map(&{}, {})"]
        ),
        inner,
        inner,
    ),
    max_leaves=4,
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(_PATHS, _VALUES)
def test_the_budget_changes_no_result(path, document):
    try:
        expected = jmespath.search(path, document)
    except (ValueError, TypeError):
        expected = None
    assert compile_path(path)(document) == expected


def test_a_condition_that_was_never_tested_is_no_pass():
    assert "never stored" in graded(reply_conditions="a == `1`").error


@pytest.fixture
def team(monkeypatch, tmp_path):
    install(monkeypatch, tmp_path, broken="no_such_module:check")


@pytest.mark.parametrize(("limit", "outcome"), [(3, "passed"), (2, "failed")])
def test_an_installed_check_gets_its_arguments(team, limit, outcome):
    attempt = graded(python_checks={"name": "max_words", "args": {"limit": limit}})
    assert (attempt.outcome, attempt.checks[0].reason) == (outcome, "it has 3 words")


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ("os.getcwd", "No check named os.getcwd is installed"),
        ("broken", "could not be loaded (ModuleNotFoundError)"),
        ("crashes", "crashed (KeyError)"),
        ("exits", "crashed (SystemExit)"),
        ("max_words", "missing a required argument: 'limit'"),
        ({"name": "returns", "args": {"value": "no"}}, "returned str"),
        ({"name": "returns", "args": {"value": 1}}, "returned int"),
        ({"name": "returns", "args": {"value": None}}, "returned NoneType"),
    ],
)
def test_a_missing_or_broken_check_is_an_error(team, check, message):
    attempt = graded(python_checks=check, must_match="Order")
    assert attempt.outcome == "error" and message in attempt.error and "hunter2" not in attempt.error


def test_a_check_that_hangs_is_an_error(team, monkeypatch):
    monkeypatch.setattr(plugins, "TIMEOUT_S", 0.01)
    assert "gave no verdict within" in graded(python_checks="hangs").error
    RELEASED.set()


@pytest.mark.parametrize(("answer", "outcome"), [('{"nm": 25}', "passed"), ("25 Nm", "failed"), ("[NaN]", "failed")])
def test_is_json_is_built_in(answer, outcome):
    assert graded(answer, python_checks="is_json").outcome == outcome
