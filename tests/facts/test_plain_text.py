import pytest

from facts.highlights import highlight
from facts.negation import has_negation, is_prohibition
from facts.sentences import split_sentences


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("Set it to 0.8 mm, e.g. with a gauge. Is it loose?", ["Set it to 0.8 mm, e.g. with a gauge.", "Is it loose?"]),
        ("1. Stop it\n\n2. Drain it!", ["Stop it", "Drain it!"]),
        ("停机！有水吗？放油。", ["停机！", "有水吗？", "放油。"]),
        (" \n ", []),
    ],
)
def test_a_text_is_split_into_its_sentences(text, sentences):
    assert split_sentences(text) == sentences


def test_negation_is_found_in_contractions_and_other_languages():
    assert all(map(has_negation, ["It won’t start", "It isnt hot", "It fails to start", "Der Motor startet nicht"]))
    assert not any(map(has_negation, ["It starts", "Note the no-load speed"]))


def test_a_prohibition_opens_with_its_negation():
    assert all(map(is_prohibition, ["Never run it dry", "Don’t smoke", "do not open it"]))
    assert not any(map(is_prohibition, ["Nevertheless, open it", "It does not open"]))


def test_the_first_mark_wins_and_no_text_is_lost():
    pieces = highlight("abcdef", [((2, 3), "inner"), ((1, 4), "outer"), ((5, 99), "end")], unmarked="")
    assert pieces == [("a", ""), ("b", "outer"), ("c", "inner"), ("d", "outer"), ("e", ""), ("f", "end")]
