"""Citation markers, quantities, search terms, and what the sources don't hold."""

import pytest

from facts import citations, quantities, read, terms, unsupported

SOURCE = "Tighten the drain plug to 27 Nm. The gap is 0.8-0.9 mm. Never run the engine without cooling water."


@pytest.mark.parametrize(
    ("marker", "expected"),
    [
        ("[1]", [("1", 1)]),
        ("[1, 3]", [("1", 1), ("3", 3)]),
        ("[2-4]", [("2", 2), ("3", 3), ("4", 4)]),
        ("[doc1]", [("doc1", 1)]),
        ("[^2]", [("2", 2)]),
        ("[2](https://example.com/a)", [("2", 2)]),
        ("(Source 2)", [("Source 2", 2)]),
        ("【3†manual.pdf】", [("manual.pdf", 3)]),
        ("【4:0†manual.pdf】", [("manual.pdf", None)]),
        ("[source: Cooling manual]", [("Cooling manual", None)]),
    ],
)
def test_markers_are_read_with_their_place(marker, expected):
    answer = f"<think>[9]</think>Drain it {marker}."
    found = citations(read(answer))
    assert [(citation.label, citation.index) for citation in found] == expected
    assert {answer[slice(*citation.span)] for citation in found} == {marker}


def test_numbers_in_a_list_of_codes_are_held_as_those_codes():
    answer = read("It takes GPIO 2 and 14.")
    assert [len(unsupported(answer, [source])) for source in ("GPIO2, GPIO14", "GPIO2, GPIO13")] == [0, 1]


def test_other_brackets_are_no_citations():
    assert citations(read("Use 25 Nm [18 ft-lb] on the bolts (3), see [the guide](https://example.com).")) == []


def test_quantities_have_value_unit_and_span():
    answer = "1. On page 12, add three 0,5 L cans [2] at 10-20 °C."
    found = [(q.value, q.high, q.unit and q.unit.symbol, answer[slice(*q.span)]) for q in quantities(read(answer))]
    assert found == [(3, None, None, "three"), (0.5, None, "L", "0,5 L"), (10, 20, "°C", "10-20 °C")]


def test_terms_ignore_inflection_case_and_the_spelling_of_codes():
    assert terms("Replacing the FILTERS for E-42, 10W-30") == terms("replace filter e42 10w30")
    assert len(terms("replace filter e42 10w30")) == 4


@pytest.mark.parametrize(
    "answer",
    [
        "Step 2: tighten it to 27 N·m [1].",
        "That is about 20 ft-lb.",
        "Use 27 Nm (19.9 ft-lb) and a gap of between 0.8 and 0.9 mm.",
        'The manual says "never run the engine ... without cooling water".',
        "For your 2019 boat there are two things to do, as passage 3 says.",
    ],
)
def test_what_the_sources_or_the_query_hold_is_supported(answer):
    assert unsupported(read(answer), ["Unrelated.", SOURCE], query="Service for a 2019 boat?") == []


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ("Tighten it to 28 Nm.", "28 Nm"),
        ("Tighten it to 27 ft-lb.", "27 ft-lb"),
        ("The gap is 0.8-1.1 mm.", "0.8-1.1 mm"),
        ('It says "always run the engine dry".', '"always run the engine dry"'),
    ],
)
def test_what_no_source_holds_is_named(answer, words):
    [verdict] = unsupported(read(answer), [SOURCE])
    assert answer[slice(*verdict.span)] == words
    assert not verdict.met
