from hypothesis import given
from hypothesis import strategies as st

from evals.domain.attempts import Check, Dimension
from evals.highlights import marked


def check(span, passed):
    return Check("fact", Dimension.FACTS, "a fact", passed, "", span)


def test_a_miss_shows_over_a_match_that_it_overlaps():
    pieces = marked("Remove the 4 bolts.", [check((0, 18), True), check((11, 12), False), check(None, False)])
    assert [(p.text, p.mark) for p in pieces] == [("Remove the ", "met"), ("4", "missed"), (" bolts", "met"), (".", "")]


@given(st.text(), st.lists(st.builds(check, st.tuples(st.integers(-3, 30), st.integers(-3, 30)), st.booleans())))
def test_the_pieces_join_up_to_the_answer_whatever_the_spans(answer, checks):
    assert "".join(piece.text for piece in marked(answer, checks)) == answer
