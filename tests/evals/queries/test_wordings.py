import pytest

from core.errors import Refused
from evals.domain.attempts import Attempt
from evals.domain.replies import Reply
from evals.queries.wordings import accept_wording, misses

ANSWER = "Take off the cover and fit a new sealing washer."


@pytest.fixture
def result(rig):
    rig.add("q", expected_facts=["cover", "gasket"])
    rig.assistant.default = ANSWER
    return rig.result("q")


def accept(result, **given):
    return accept_wording(**{"result": result, "field": "expected_facts", "fact": "gasket", "actor": "ann", **given})


def test_an_accepted_wording_passes_from_then_on_and_is_in_the_history(rig, result):
    assert [miss.fact for miss in misses(result.query.spec, result.first)] == ["gasket"]
    query = accept(result, words=" sealing\nwasher ")
    assert query.spec.expected_facts == ("cover", ("gasket", "sealing washer"))
    assert (query.revisions.first().actor, rig.result("q").outcome) == ("ann", "passed")


def test_the_words_can_take_the_place_of_the_fact(result):
    assert accept(result, words="washer", replace=True).spec.expected_facts == ("cover", "washer")


def test_another_value_is_told_apart_from_another_wording(rig):
    [query] = rig.add("q")
    [miss] = misses(query.spec, Attempt(Reply("Remove the 4 bolts.")))
    assert miss.contradicted and "4" in miss.words


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"words": " "}, "Select the words"),
        ({"words": "copper ring"}, "would not meet"),
        ({"words": "washer\x00"}, "can't be saved"),
        ({"words": "washer", "fact": "o-ring"}, "no longer has"),
        ({"words": "washer", "field": "rubric"}, "no longer has"),
    ],
)
def test_words_that_would_not_help_change_nothing(rig, result, given, message):
    with pytest.raises(Refused, match=message):
        accept(result, **given)
    assert rig.query("q").version == 1
