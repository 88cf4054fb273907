import pytest
from django.contrib.auth.validators import UnicodeUsernameValidator
from hypothesis import given
from hypothesis import strategies as st

from core.errors import Refused
from tenants.claims import read_groups, read_person


@pytest.mark.parametrize(
    ("name", "claims", "groups"),
    [
        ("groups", {"groups": ["a", "/b/c", 7]}, {"a", "/b/c", "7"}),
        ("groups", {"groups": "a, b"}, {"a, b"}),
        ("groups", {"groups": []}, set()),
        ("groups", {"groups": ["a\x00"]}, set()),
        ("groups", {"roles": ["a"]}, None),
        ("https://acme.example/groups", {"https://acme.example/groups": ["a"]}, {"a"}),
        ("resource_access.evals.acme.roles", {"resource_access": {"evals.acme": {"roles": ["a"]}}}, {"a"}),
        ("realm_access.roles", {"realm_access": ["roles"]}, None),
        ("roles", {"roles": ["a"], "_claim_names": {"groups": "src1"}, "hasgroups": True}, {"a"}),
    ],
)
def test_groups_are_found(name, claims, groups):
    assert read_groups(claims, name) == groups


@pytest.mark.parametrize("claims", [{"hasgroups": True}, {"groups": {"a": 1}}, {"groups": [["a"]]}, {"groups": True}])
def test_groups_that_can_t_be_read_are_refused(claims):
    with pytest.raises(Refused):
        read_groups(claims, "groups")


@given(st.text() | st.none() | st.integers(), st.text(max_size=300))
def test_any_name_becomes_a_valid_username(name, email):
    person = read_person({"iss": "i", "sub": "?", "preferred_username": name, "email": email}, None)
    UnicodeUsernameValidator()(person.name)
    assert len(person.name) <= 140
