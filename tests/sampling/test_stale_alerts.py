import pytest

from evals.models import Alert
from evals.runs import completion
from sampling import stale
from sampling.models import StaleFact
from sampling.stale import flag_due
from tenants.roles import Role
from tests.support.assistant import BROKEN, command
from tests.support.pages import words
from tests.support.revisions import publish

pytestmark = pytest.mark.usefixtures("embeddings")
PLUG = "What is the spark plug torque?"
OLD, NEW = "Tighten the spark plug to 17 Nm.", "Tighten the spark plug to 20 Nm."


@pytest.fixture
def revised(rig):
    """The manual has changed since the lock, and no worker has looked."""
    publish(rig.namespace)
    rig.add(PLUG, expected_facts=["17 Nm"])
    rig.assistant.default = OLD
    assert rig.lock().exit_code == 0
    publish(rig.namespace, {"plug | 17": "plug | 20"})
    return rig


def events():
    return list(Alert.objects.get(type="stale_queries").events.values_list("kind", flat=True))


def test_an_answer_with_the_old_value_is_not_green(revised, receiver, tmp_path, client_as):
    receiver.channel(revised.namespace, "webhook")
    ran = command("nightly_eval", "--junit", tmp_path / "run.xml", "--markdown", tmp_path / "run.md")
    assert ran.code == 4 and "Alert (warning) stale_queries: 1 golden query" in ran.out
    for report in (ran.out, (tmp_path / "run.md").read_text()):
        assert "The manual now says “20 Nm”, not “17 Nm”." in report
    assert 'errors="1"' in (tmp_path / "run.xml").read_text()
    assert "eval_stale_queries_detected" in str(receiver.got) and "20 Nm" in str(receiver.got)
    [run] = command("nightly_eval", "--json").json["runs"]
    assert (run["exit_code"], run["stale"][0]["new_fact"], events()) == (4, "20 Nm", ["opened"])
    viewer = client_as(Role.VIEWER)
    assert "1 stale query" in words(viewer.get(f"/admin/evals/run/{run['id']}/change/"))
    assert "what the manual says now" in words(viewer.get(f"/admin/evals/alert/{Alert.objects.get().pk}/change/"))


def test_an_answer_with_the_new_value_is_only_a_regression(revised):
    revised.assistant.default = NEW
    assert [alert.type for alert in revised.run().alerts] == ["regression"]


def test_an_accepted_failure_does_not_hide_the_old_value(revised):
    revised.edit(PLUG, expected_facts=["17 Nm", "0.9 mm"])
    revised.lock()
    assert [alert.type for alert in revised.run().alerts] == ["stale_queries"]


def test_only_golden_queries_raise_it(revised):
    revised.edit(PLUG, status="approved")
    assert (revised.run().exit_code, StaleFact.open().count()) == (0, 1)


def test_neither_a_lock_nor_an_outage_settles_it(revised, monkeypatch):
    monkeypatch.setattr(completion, "SLICE_S", -1)
    ran = command("nightly_eval", "--lock-baseline")
    assert (ran.code, "Locked baseline 2" in ran.out) == (4, True)
    assert command("lock_baseline", "--namespace", "acme").code == 0
    revised.assistant.default = BROKEN
    revised.run()
    assert events() == ["opened"]


@pytest.mark.parametrize(
    ("settle", "code"),
    [
        (lambda rig, flag: stale.dismiss(flag=flag, actor="ann"), 0),
        (lambda rig, flag: stale.take_new_value(flag=flag, shown="20 Nm", actor="ann"), 3),
        (lambda rig, flag: stale.retire(flag=flag, actor="ann"), 4),
        (lambda rig, flag: (rig.edit(PLUG, expected_facts=["20 Nm"]), flag_due()), 3),
        (lambda rig, flag: (publish(rig.namespace), flag_due()), 0),
    ],
    ids=["dismissed", "new value", "retired", "edited", "manual restored"],
)
def test_it_resolves_when_the_flag_is_settled(revised, settle, code):
    revised.run()
    settle(revised, StaleFact.open().get())
    assert events() == ["opened", "resolved"]
    assert (revised.run().exit_code, events()) == (code, ["opened", "resolved"])
