import pytest
from hypothesis import given
from hypothesis import strategies as st

from facts.references import split_reference


@pytest.mark.parametrize(
    ("query", "reference", "needed", "asides"),
    [
        ("What torque?", "27 Nm (20 ft-lb), preferably cold.", ["27 Nm"], ["preferably cold"]),
        ("What is the oil capacity?", "1.7 L. Change it yearly.", ["1.7 L"], ["Change it yearly"]),
        ("Front and rear pressure?", "Front 2.2 bar; rear 2.5 bar.", ["Front 2.2 bar", "rear 2.5 bar"], []),
        ("How do I drain it?", "Undo 2 bolts. Never tilt it.", ["Undo 2 bolts", "Never tilt it"], []),
        ("Can I oil it?", "No, oil harms it because it swells.", ["No", "oil harms it"], ["because it swells"]),
        ("Why not oil it?", "It fails because it swells.", ["It fails", "because it swells"], []),
        ("How do I stop it?", "## Stop\n1. Press STOP.\n\nNote: it beeps.", ["Press STOP"], ["Note: it beeps"]),
    ],
)
def test_what_the_query_asks_for_is_needed_and_the_rest_is_an_aside(query, reference, needed, asides):
    claims = split_reference(reference, query)
    assert [claim.text for claim in claims if not claim.is_aside] == needed
    assert [claim.text for claim in claims if claim.is_aside] == asides


@given(
    st.lists(st.sampled_from(["Note:", "drain it", "; ", ", so ", " because ", ". ", "\n# ", " (x y z)", "No, ", " "]))
)
def test_a_reference_with_words_always_has_a_needed_claim_and_no_empty_one(pieces):
    claims = split_reference("".join(pieces) + " drain", "How?")
    assert not claims[0].is_aside
    assert all(any(map(str.isalnum, claim.text)) for claim in claims)
