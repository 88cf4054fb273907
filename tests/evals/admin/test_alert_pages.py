import pytest

from evals.models import Alert
from integrations.channels.store import ChannelSettings, save_channel
from integrations.models import Channel, Delivery
from tenants.roles import Role
from tests.support.assistant import WRONG
from tests.support.pages import words

ALERTS = "/admin/evals/alert/"


@pytest.fixture
def alert(rig):
    settings = ChannelSettings(name="On call", kind="slack", url=rig.url)
    save_channel(channel=Channel(namespace=rig.namespace), settings=settings, actor="test")
    rig.add("How many bolts?")
    rig.lock()
    rig.assistant.default = WRONG
    rig.run()
    return f"{ALERTS}{Alert.objects.get().pk}/"


def test_an_alert_is_acknowledged_then_resolved_and_still_names_its_queries(alert, client_as):
    reviewer = client_as(Role.REVIEWER)
    assert client_as(Role.VIEWER).post(f"{alert}acknowledge/").status_code == 403
    assert "acknowledged by acme-reviewer" in words(reviewer.post(f"{alert}acknowledge/", follow=True))
    page = words(reviewer.post(f"{alert}resolve/", {"note": "Rolled back."}, follow=True))
    assert "Resolved by acme-reviewer. Rolled back." in page and "How many bolts?" in page
    assert reviewer.get(f"{ALERTS}?status=open").context["cl"].result_count == 0


def test_a_delivery_that_fails_shows_on_the_alert_and_in_the_list(alert, client_as):
    viewer = client_as(Role.VIEWER)
    assert "not delivered" not in words(viewer.get(ALERTS))
    Delivery.objects.update(error="Slack answered 503.", attempts=2)
    assert "On call eval_regression_detected Retrying 2 Slack answered 503. Next try" in words(
        viewer.get(f"{alert}change/")
    )
    assert "1 not delivered" in words(viewer.get(ALERTS))
