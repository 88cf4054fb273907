import pytest
from pydantic import Field

from integrations.channels import KINDS
from integrations.channels.base import Event, Key, Transport
from integrations.channels.deliveries import publish, send_due
from integrations.channels.store import transport_of
from integrations.models import Channel, Delivery
from tenants.models import AuditEvent
from tenants.roles import Role
from tests.support.receiver import SECRET

PAGES = "/admin/integrations/channel/"
COMMON = {"name": "Ops", "severity": "critical", "enabled": "on"}


@pytest.fixture
def admin(client_as):
    return client_as(Role.ADMIN)


def test_a_channel_is_added_and_tested_and_its_secrets_are_never_shown(admin, receiver):
    typed = {**COMMON, "url": f"{receiver.url}/s3cret", "secret": SECRET}
    refused = admin.post(f"{PAGES}add/?kind=webhook", {**typed, "name": ""})
    listed = admin.post(f"{PAGES}add/?kind=webhook", {**typed, "test": ""}, follow=True)
    assert "Sent a test to Ops." in listed.text and receiver.events == ["eval_channel_test"]
    edit = admin.get(f"{PAGES}{Channel.objects.get().pk}/change/")
    seen = refused.text + listed.text + edit.text + str([*AuditEvent.objects.values(), *Channel.objects.values()])
    assert "s3cret" not in seen and SECRET not in seen


def test_an_empty_box_keeps_a_secret_and_a_tick_removes_it(admin, namespace, receiver):
    page = f"{PAGES}{receiver.channel(namespace).pk}/change/"
    for typed, secret in (({}, SECRET), ({"remove_secret": "on"}, "")):
        assert admin.post(page, COMMON | typed).status_code == 302
        assert transport_of(Channel.objects.get(name="Ops")).model_dump() == {"url": receiver.url, "secret": secret}


def test_a_stored_key_does_not_follow_a_channel_to_another_host(admin, namespace, receiver, serve):
    page = f"{PAGES}{receiver.channel(namespace, 'pagerduty').pk}/change/"
    assert "enter this again" in admin.post(page, {**COMMON, "url": serve(receiver._handle), "test": ""}).text
    assert not receiver.got


@pytest.mark.parametrize(
    ("kind", "typed", "words"),
    [
        ("slack", {"url": "hooks.example/x"}, "It must be a whole address"),
        ("email", {"to": "ops@acme.example, ops"}, "ops is not an email address"),
    ],
)
def test_a_mistake_is_named_at_its_box(admin, kind, typed, words):
    assert words in admin.post(f"{PAGES}add/?kind={kind}", COMMON | typed).text
    assert not Channel.objects.exists()


def test_a_failed_test_says_why_and_a_channel_can_be_deleted(admin, namespace, receiver):
    channel, receiver.statuses = receiver.channel(namespace, "slack"), [403]
    listed = admin.post(f"{PAGES}{channel.pk}/test/", follow=True).text
    assert "The test did not reach slack." in listed and "HTTP 403" in listed and "Failing" in listed
    admin.post(f"{PAGES}{channel.pk}/delete/")
    assert not Channel.objects.exists()


def given_up(namespace, receiver, *names):
    """The address that sends the first of these again. It was refused, and the others arrived."""
    receiver.channel(namespace)
    receiver.statuses = [403]
    for name in names:
        publish(namespace=namespace, event=Event(name=name, subject="alert:1", severity="critical", title=name))
    send_due()
    return f"{PAGES}again/{Delivery.objects.get(state='failed').pk}/"


def test_a_delivery_that_was_given_up_is_sent_again_once(admin, namespace, receiver):
    again = given_up(namespace, receiver, "opened")
    assert again in admin.get(PAGES).text
    admin.post(again)
    send_due()
    assert "has been sent" in admin.post(again, follow=True).text
    send_due()
    assert (receiver.events, Delivery.objects.get().status) == (["opened", "opened"], "sent")


def test_an_alert_is_not_sent_again_after_its_recovery(admin, namespace, receiver):
    assert "later news" in admin.post(given_up(namespace, receiver, "opened", "resolved"), follow=True).text
    assert not Delivery.objects.filter(state="waiting").exists()


def test_a_kind_s_fields_make_its_form(client_as, namespace, monkeypatch):
    class Pager(Transport):
        label = "Pager"

        token: Key = Field(repr=False)
        room: str = ""
        loud: bool = True
        repeats: int = 1

    monkeypatch.setitem(KINDS, "pager", Pager)
    admin, typed = client_as(Role.ADMIN), {"name": "p", "severity": "warning", "repeats": "2"}
    admin.post("/admin/integrations/channel/add/?kind=pager", typed | {"token": "hush", "room": "a", "loud": "on"})
    channel = Channel.objects.get()
    assert transport_of(channel) == Pager(token="hush", room="a", loud=True, repeats=2)
    page = f"/admin/integrations/channel/{channel.pk}/change/"
    assert "valid integer" in admin.post(page, typed | {"repeats": "often"}).text
    admin.post(page, typed)
    assert transport_of(Channel.objects.get()) == Pager(token="hush", room="", loud=False, repeats=2)
