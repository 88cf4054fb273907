import asyncio
from contextlib import closing
from datetime import timedelta

import pytest
from aiohttp import web
from django.db import connection, transaction
from django.db.models.functions import Now

from integrations.channels.base import Event
from integrations.channels.deliveries import publish, send_due, send_now
from integrations.models import Channel, Delivery
from jobs import leases
from tenants.scoping import within
from tests.support.processes import wait_until


def tell(namespace, name="broke", severity="critical", **fields):
    publish(namespace=namespace, event=Event(name=name, subject="alert:1", severity=severity, title="It", **fields))


def send_later():
    Delivery.objects.update(due_at=Now())
    send_due()


@pytest.fixture
def hook(namespace, receiver, monkeypatch):
    # Long enough that no retry comes of itself.
    monkeypatch.setattr(Delivery, "PAUSES_S", (100, 200, 1000))
    return receiver.channel(namespace, url=f"{receiver.url}/s3cret")


@pytest.mark.parametrize(
    ("severity", "told"),
    [
        ("info", {"posthog"}),
        ("warning", {"posthog", "slack", "webhook"}),
        ("critical", {"posthog", "slack", "webhook", "pagerduty"}),
    ],
)
def test_each_kind_has_its_default_severity(namespace, outsider, receiver, severity, told):
    for kind in ("posthog", "slack", "webhook", "pagerduty"):
        receiver.channel(namespace, kind)
    receiver.channel(namespace, name="off", severity="info", enabled=False)
    with within(outsider):
        receiver.channel(outsider, severity="info")
    tell(namespace, severity=severity)
    send_due()
    assert set(Delivery.objects.values_list("channel__name", flat=True)) == told
    assert len(receiver.got) == len(told)


def test_a_delivery_goes_with_its_transaction(namespace, hook):
    with transaction.atomic():
        tell(namespace)
        assert Delivery.objects.exists()
        transaction.set_rollback(True)
    assert not Delivery.objects.exists()


def test_retries_pause_ever_longer_under_one_id_and_end(namespace, receiver, hook):
    receiver.statuses = [503] * 9
    tell(namespace)
    for pause in Delivery.PAUSES_S:
        send_later()
        assert pause - 30 < leases.next_due_s(Delivery) <= pause
    send_later()
    send_later()
    delivery = Delivery.objects.get()
    assert (delivery.status, delivery.attempts, len(receiver.got)) == ("failed", 4, 4)
    assert "503" in delivery.error and "s3cret" not in delivery.error
    assert len({one.headers["webhook-id"] for one in receiver.got}) == 1


def test_retry_after_is_kept_also_by_a_command(namespace, receiver, hook):
    receiver.statuses, receiver.headers = [429], {"Retry-After": "600"}
    tell(namespace)
    [line] = send_now(namespaces=[namespace])
    assert "broke did not reach webhook" in line and "tried again" in line
    assert leases.next_due_s(Delivery) > 500


def test_a_recovery_never_overtakes_its_alert(namespace, receiver, hook):
    receiver.statuses = [503]
    tell(namespace)
    tell(namespace, "mended", resolves=True)
    send_due()
    send_later()
    assert receiver.events == ["broke", "broke", "mended"]


def test_a_recovery_is_dropped_when_its_alert_is_given_up_while_it_waits(namespace, receiver, hook):
    receiver.statuses = [200, 200, 503, 404]
    for _ in range(2):
        tell(namespace)
        tell(namespace, "mended", resolves=True)
        send_due()
    send_later()
    assert receiver.events == ["broke", "mended", "broke", "broke"]


def test_who_was_told_of_trouble_is_told_of_its_end(namespace, receiver, hook):
    tell(namespace, severity="warning")
    Channel.objects.update(severity="critical")
    tell(namespace, "mended", severity="warning", resolves=True)
    send_due()
    assert receiver.events == ["broke", "mended"]


@pytest.mark.parametrize(("status", "enabled"), [(404, True), (410, False)])
def test_a_refusal_is_final_and_gone_switches_the_channel_off(namespace, receiver, hook, status, enabled):
    receiver.statuses = [status]
    tell(namespace)
    send_due()
    assert (Delivery.objects.get().status, Channel.objects.get().enabled) == ("failed", enabled)


def test_what_a_dead_worker_held_is_sent_once_its_lease_lapses(namespace, receiver, hook):
    tell(namespace)
    leases.claim(Delivery)
    send_due()
    assert send_now(namespaces=[namespace]) == [] == receiver.events
    Delivery.objects.update(due_at=Now() - timedelta(seconds=1))
    send_due()
    assert receiver.events == ["broke"]


def test_a_channel_is_held_to_the_allowed_networks(namespace, receiver, hook, settings):
    settings.PLANARA_ALLOWED_NETWORKS = []
    tell(namespace)
    send_due()
    assert "PLANARA_ALLOWED_NETWORKS" in Delivery.objects.get().error and not receiver.got


def test_a_redirect_does_not_show_the_secret_path(namespace, receiver, hook):
    receiver.statuses, receiver.headers = [308], {"Location": "https://hooks.example/s3cret/"}
    tell(namespace)
    send_due()
    assert "It points to https://hooks.example. " in Delivery.objects.get().error


@pytest.mark.django_db(transaction=True)
def test_a_message_is_recorded_while_another_of_its_batch_is_still_on_its_way(namespace, receiver, hook, serve):
    seen = []

    def sent_so_far():
        with within(namespace), closing(connection):
            wait_until(Delivery.objects.filter(state="done").exists)
            seen.append(Delivery.objects.filter(state="done").count())

    async def slow(request):
        await asyncio.to_thread(sent_so_far)
        return web.Response()

    receiver.channel(namespace, name="slow", url=serve(slow))
    tell(namespace)
    send_due()
    assert seen == [1] and list(Delivery.objects.values_list("state", flat=True)) == ["done", "done"]


@pytest.mark.django_db(transaction=True)
def test_a_message_is_recorded_though_the_database_went_away_as_it_was_sent(namespace, receiver, serve):
    def disconnect():
        with closing(connection), connection.cursor() as cursor:
            cursor.execute("SELECT pg_terminate_backend(%s, 10000)", [backend])

    async def handle(request):
        await asyncio.to_thread(disconnect)
        return web.Response()

    receiver.channel(namespace, url=serve(handle))
    tell(namespace)
    backend = connection.connection.info.backend_pid
    send_due()
    assert Delivery.objects.values_list("state", "attempts").get() == ("done", 1)
