from facts import terms


def test_overheating_is_a_form_of_overheat():
    assert terms("overheating, overheated") == terms("overheats, overheat")
