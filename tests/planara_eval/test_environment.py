from ipaddress import ip_network
from traceback import format_exception

import pytest
from django.core.exceptions import ImproperlyConfigured

from planara_eval.environment import read_environment


@pytest.fixture
def read(monkeypatch):
    def read(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return read_environment()

    return read


@pytest.mark.parametrize(
    ("name", "value"),
    [("PLANARA_RETENTION_DAYS", "0"), ("PLANARA_LOG_LEVEL", "loud"), ("PLANARA_ALLOWED_NETWORKS", "10.0.0.0/8,lan")],
)
def test_a_wrong_variable_is_named_with_its_value(read, name, value):
    with pytest.raises(ImproperlyConfigured, match=f"^{name} must be .*, not '{value}'"):
        read(**{name: value})


@pytest.mark.parametrize("name", ["PLANARA_PROXY", "PLANARA_BASE_URL"])
def test_a_value_that_may_hold_a_password_is_never_shown(read, name):
    address = "ftp://ada:hush@proxy.example"
    with pytest.raises(ImproperlyConfigured, match=f"^{name} must be an address") as raised:
        read(**{name: address})
    assert "hush" not in "".join(format_exception(raised.value))


def test_values_are_tidied_and_a_blank_one_counts_as_unset(read):
    found = read(PLANARA_WEB_WORKERS=" ", PLANARA_LOG_FORMAT=" JSON", OPENAI_API_KEY="$k\n", PLANARA_NO_PROXY="a, b")
    assert (found.PLANARA_WEB_WORKERS, found.PLANARA_LOG_FORMAT) == (2, "json")
    assert (found.OPENAI_API_KEY, found.PLANARA_NO_PROXY) == ("$k", ["a", "b"])


def test_loopback_is_allowed_by_default_only_with_the_embedded_database(read):
    assert [ip_network("127.0.0.0/8"), ip_network("::1")] == read().PLANARA_ALLOWED_NETWORKS
    assert read(DATABASE_URL="postgresql://db/planara").PLANARA_ALLOWED_NETWORKS == []
    assert read(DATABASE_URL="", PLANARA_ALLOWED_NETWORKS="").PLANARA_ALLOWED_NETWORKS == []
    assert [ip_network("10.0.0.0/8")] == read(PLANARA_ALLOWED_NETWORKS="10.1.2.3/8").PLANARA_ALLOWED_NETWORKS
