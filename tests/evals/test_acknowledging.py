import pytest

from core.errors import Refused
from evals.alerts import acknowledge_alert, resolve_alert
from evals.models import Alert
from tenants.models import AuditEvent
from tests.support.assistant import WRONG


@pytest.fixture
def alert(rig):
    rig.add("q")
    rig.lock()
    rig.assistant.default = WRONG
    rig.run()
    return Alert.objects.get()


def test_an_alert_is_acknowledged_once_and_stays_so_over_another_bad_night(rig, alert):
    acknowledge_alert(alert=alert, actor="ann")
    rig.run()
    with pytest.raises(Refused, match="ann has already"):
        acknowledge_alert(alert=alert, actor="bob")
    assert AuditEvent.objects.get(action="alert_acknowledged").actor == "ann"


def test_an_alert_resolved_by_hand_is_announced_and_returns_while_its_query_fails(rig, alert):
    resolve_alert(alert=alert, actor="ann", note="Rolled back.")
    with pytest.raises(Refused, match="already resolved"):
        resolve_alert(alert=alert, actor="bob")
    assert alert.resolution == "Resolved by ann. Rolled back."
    assert [event.kind for event in alert.events.all()] == ["opened", "resolved"]
    assert AuditEvent.objects.get(action="alert_resolved").actor == "ann"
    rig.run()
    assert Alert.objects.get(resolved_at=None) != alert
