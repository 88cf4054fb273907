from io import StringIO

import pytest
from django.core.management import call_command
from django.urls import reverse

from core.errors import Refused
from evals.domain.spec import QuerySpec
from evals.queries.store import create_query, edit_query
from knowledge.documents.store import remove, restore
from sampling import stale
from sampling.models import StaleFact
from sampling.stale import flag_due
from tenants.roles import Role
from tenants.scoping import within
from tests.support.revisions import publish

pytestmark = pytest.mark.usefixtures("embeddings")
PLUG = "What is the spark plug torque?"


def imported(namespace, question, fact, **more):
    spec = QuerySpec(query=question, expected_facts=[fact], status="golden", **more)
    return create_query(namespace=namespace, spec=spec, actor="ann", origin="import")


def revise(namespace, changes):
    publish(namespace, changes)
    flag_due()
    return list(StaleFact.open())


@pytest.fixture
def first(namespace):
    return publish(namespace)


@pytest.fixture
def flag(namespace, first):
    imported(
        namespace, "How do I remove the thermostat?", "remove 3 bolts", forbidden_facts=["4 bolts", "use a hammer"]
    )
    [flag] = revise(namespace, {"the 3 bolts": "the 4 bolts"})
    return flag


@pytest.mark.parametrize(
    ("question", "fact", "changes", "new_fact"),
    [
        (PLUG, "17 Nm", {"plug | 17": "plug | 20"}, "20 Nm"),
        (PLUG, "17 Nm", {"plug | 17": "plug | 18", "filter | 18": "filter | 17"}, "18 Nm"),
        (PLUG, "17 Nm", {"| Spark plug | 17 Nm |\n": "", "filter | 18": "filter | 17"}, ""),
        (PLUG, ["12.5 ft-lb", "a quarter turn"], {"plug | 17": "plug | 20"}, "20 Nm"),
        ("What is the part number of the fuel filter?", "TF-2210", {"TF-2210": "TF-2300"}, "TF-2300"),
        ("Which side do I lay the motor on?", "port side", {"port side": "starboard side"}, "starboard side"),
        ("How do I winterize?", "drain the vapor separator", {" and drain the vapor\nseparator": ""}, ""),
        (
            "When is the impeller due?",
            "300 hours",
            {"every 300": "every 200", "filter every 200": "filter every 300"},
            "200 hours",
        ),
    ],
)
def test_a_changed_or_removed_fact_is_flagged(namespace, first, question, fact, changes, new_fact):
    imported(namespace, question, fact)
    assert [flag.new_fact for flag in revise(namespace, changes)] == [new_fact]


@pytest.mark.parametrize(
    ("question", "fact", "changes"),
    [
        (PLUG, "17 Nm", {"filter | 18": "filter | 20"}),
        (
            PLUG,
            "17 Nm",
            {"| Spark plug | 17 Nm |\n": "", "Replace a plug": "The spark plug torque is 17 Nm. Replace a plug"},
        ),
        (PLUG, "17 Nm", {"plug | 17 Nm": "plug | 12.5 ft-lb"}),
        ("What is the idle speed?", "750 rpm", {"The idle speed is 750 rpm": "The engine idles at 750 rpm"}),
        # Only the heading changes.
        ("How long is the period of storing?", "2 months", {"Storing the motor for a long period": "Lay-up"}),
        ("How do I store it for a long period?", "drain the vapor separator", {"for a long period": "over winter"}),
        # The manual never gave these answers to these questions.
        (PLUG, "18 Nm", {"filter | 18": "filter | 20"}),
        ("How tight is the trailer hitch?", "35 Nm", {"nut | 35": "nut | 40"}),
    ],
)
def test_no_flag_for_a_fact_that_stays_or_never_was(namespace, first, question, fact, changes):
    imported(namespace, question, fact)
    assert revise(namespace, changes) == []


def test_a_fact_that_another_manual_still_states_is_stale_only_once_that_goes(namespace, first):
    imported(namespace, PLUG, "17 Nm")
    card = publish(namespace, text="# Torques\n\nTighten the spark plug to a torque of 17 Nm.", doc_id="card")
    assert revise(namespace, {"| Spark plug | 17 Nm |\n": ""}) == []
    remove(document=card.document, actor="ann")
    flag_due()
    assert StaleFact.open().get().fact == "17 Nm"


def test_an_error_in_one_namespace_leaves_the_next_its_flags(namespace, outsider, first, monkeypatch, caplog):
    publish(namespace, {"17 Nm": "20 Nm"})
    with within(outsider):
        publish(outsider)
        imported(outsider, PLUG, "17 Nm")
        publish(outsider, {"17 Nm": "20 Nm"})
    monkeypatch.setattr(
        stale, "flag_stale", lambda one, real=stale.flag_stale: 1 / 0 if one == namespace else real(one)
    )
    flag_due()
    with within(outsider):
        assert StaleFact.open().get().fact == "17 Nm"
    assert "Looking for stale facts in acme failed" in caplog.text


def test_the_flag_shows_on_the_pages_and_at_the_shell(namespace, flag, client_as):
    client = client_as(Role.VIEWER)
    for page in (
        reverse("admin:sampling_stalefact_changelist"),
        reverse("admin:evals_query_change", args=[flag.query_id]),
    ):
        html = client.get(page).text
        assert '<del class="pl-mark bad">3 </del>' in html
        assert '<ins class="pl-mark good">4 </ins>' in html
        assert "Take the new value" not in html
    assert "stale query to update" in client.get(reverse("admin:index")).text
    call_command("sample_queries", "--namespace", namespace.slug, stdout=(out := StringIO()))
    assert "expects “remove 3 bolts”" in out.getvalue()
    assert "now says “remove 4 bolts”" in out.getvalue()


@pytest.mark.parametrize(
    ("choice", "status", "expected", "forbidden"),
    [
        ("take", "golden", "remove 4 bolts", ("use a hammer",)),
        ("retire", "retired", "remove 3 bolts", ("4 bolts", "use a hammer")),
        ("dismiss", "golden", "remove 3 bolts", ("4 bolts", "use a hammer")),
    ],
)
def test_a_reviewer_settles_it_for_good(namespace, flag, client_as, choice, status, expected, forbidden):
    address = reverse("admin:sampling_stalefact_settle", args=[flag.pk])
    client_as(Role.REVIEWER).post(address, {choice: "remove 4 bolts"})
    assert revise(namespace, {"the 3 bolts": "the 4 bolts", "750 rpm": "800 rpm"}) == []
    flag.query.refresh_from_db()
    spec = flag.query.spec
    assert (spec.status, spec.expected_facts, spec.forbidden_facts) == (status, (expected,), forbidden)


def test_a_dismissed_flag_returns_with_yet_another_value(namespace, flag):
    stale.dismiss(flag=flag, actor="ann")
    assert [again.new_fact for again in revise(namespace, {"the 3 bolts": "the 5 bolts"})] == ["remove 5 bolts"]
    with pytest.raises(Refused, match="doesn't plainly give that value now"):
        stale.take_new_value(flag=flag, shown="remove 4 bolts", actor="ann")


def test_it_clears_at_once_when_the_query_is_edited_to_match(flag):
    query = edit_query(query=flag.query, spec=flag.query.spec.changed(tags=["cooling"]), actor="ann")
    assert StaleFact.open().exists()
    edit_query(query=query, spec=query.spec.changed(expected_facts=["remove 4 bolts"]), actor="ann")
    assert not StaleFact.open().exists()


def test_it_clears_when_the_text_returns(first, flag):
    restore(revision=first, actor="ann")
    assert not StaleFact.open().exists()
    flag_due()
    assert not StaleFact.objects.exists()
