"""Writes a delivery for each channel that wants an event, and sends those that are due."""

import asyncio
import logging
import time
from collections.abc import Collection, Sequence
from uuid import uuid4

from asgiref.sync import async_to_sync
from django.db import DatabaseError, transaction
from django.db.models import Exists, Max, OuterRef, Q
from django.db.models.functions import Now

from core.database import in_database
from core.errors import Refused
from core.links import admin_link
from core.timeouts import explain_outage
from integrations.channels.base import Event, Message
from integrations.channels.store import transport_of
from integrations.http import Client, TransportError
from integrations.models import Channel, Delivery
from jobs import lanes, leases, queue
from jobs.queue import Job
from tenants import audit
from tenants.models import Namespace
from tenants.scoping import across_namespaces, within

logger = logging.getLogger(__name__)

JOB = Job("deliveries", lanes=4)
BATCH = 100
# A command waits for retries until the first limit, and starts no new delivery after the second.
COMMAND_WAITS_S = 6.0
COMMAND_STOPS_S = 15.0
GONE = 410
NEVER_HEARD = "Not sent: this channel never heard of the trouble that has now ended."


def publish(*, namespace: Namespace, event: Event, to: Q | None = None) -> None:
    """Call it in the transaction that made the event, so that neither is saved without the other.

    `to` narrows the channels that want the event.
    """
    ranks = Channel.Severity.values
    # A resolution goes to exactly the channels that got the alert, whatever severity they have chosen since.
    wanted = (
        Q(pk__in=Delivery.objects.filter(subject=event.subject).values("channel"))
        if event.resolves
        else Q(severity__in=ranks[: ranks.index(event.severity) + 1])
    )
    channels = Channel.objects.filter(wanted & (to or Q()), namespace=namespace, enabled=True)
    if Delivery.objects.bulk_create(_delivery(channel, event) for channel in channels):
        JOB.enqueue()


def unaware_of(subject: str) -> Q:
    """The channels that no message on the subject has reached, or is on its way to."""
    return ~Q(pk__in=Delivery.objects.filter(subject=subject).exclude(state=Delivery.State.FAILED).values("channel"))


def missed_news_of(subject: str) -> Q:
    """The channels whose latest delivery on the subject failed for good."""
    latest = Delivery.objects.filter(subject=subject).values("channel").annotate(latest=Max("pk")).values("latest")
    return Q(pk__in=Delivery.objects.filter(pk__in=latest, state=Delivery.State.FAILED).values("channel"))


def send_due() -> None:
    deadline, turns = time.monotonic() + queue.SLICE_S, leases.Turns(Delivery)
    while time.monotonic() < deadline and not queue.stopping() and _send_batch(turns, _oldest_of_subject()):
        pass
    leases.come_back(JOB, Delivery, _oldest_of_subject())


def send_now(*, namespaces: Collection[Namespace]) -> list[str]:
    """For a command, since no worker may be running. It never raises, and returns a line for each failure."""
    theirs, started = Q(namespace__in=namespaces), time.monotonic()
    tried: dict[int, Delivery] = {}
    try:
        with across_namespaces():
            waiting = Delivery.objects.filter(theirs, state=Delivery.State.WAITING, lease=None)
            waiting.update(due_at=Now())
        while (spent := time.monotonic() - started) < COMMAND_STOPS_S:
            only = theirs & _oldest_of_subject()
            if batch := _send_batch(leases.Turns(Delivery), only):
                tried |= {delivery.pk: delivery for delivery in batch}
            elif (wait := leases.next_due_s(Delivery, only)) is not None and spent + wait < COMMAND_WAITS_S:
                time.sleep(max(wait, 0.05))
            else:
                break
    except DatabaseError as error:
        logger.error("Deliveries could not be sent. %s", explain_outage(error, to_operator=True))
    return [_failure_line(delivery) for delivery in tried.values() if delivery.error not in ("", NEVER_HEARD)]


def send_test(*, channel: Channel) -> Delivery:
    """Send a test at once, and once, even to a channel that is switched off."""
    event = Event(
        name="eval_channel_test",
        subject=f"test:{uuid4().hex}",
        severity=Channel.Severity(channel.severity),
        title=f"Test from Planara Eval for {channel.namespace.name}",
        text=f"The channel {channel.name} works. Nothing is wrong.",
        link=admin_link("index"),
    )
    delivery = _delivery(channel, event)
    delivery.namespace = channel.namespace
    error = async_to_sync(_send_alone)(delivery)
    delivery.state = Delivery.State.FAILED if error else Delivery.State.DONE
    delivery.attempts, delivery.error, delivery.finished_at = 1, str(error or ""), Now()
    delivery.save()
    return delivery


@transaction.atomic
def send_again(*, delivery: Delivery, actor: str) -> None:
    """Queue a failed delivery again, with a fresh set of attempts."""
    channel = delivery.channel
    if not channel.enabled:
        raise Refused(f"The channel {channel.name} is switched off. Switch it on, then send this again.")
    if channel.deliveries.filter(subject=delivery.subject, pk__gt=delivery.pk).exists():
        raise Refused(f"There is later news of the same thing for {channel.name}, which this message would undo.")
    if _resolves_unsent_alert(delivery):
        raise Refused(NEVER_HEARD)
    given_up = Delivery.objects.filter(pk=delivery.pk, state=Delivery.State.FAILED)
    if not given_up.update(state=Delivery.State.WAITING, attempts=0, error="", due_at=Now(), finished_at=None):
        raise Refused("This message has been sent, or is still being tried.")
    summary = f"Sent {delivery.event} to the channel {channel.name} again."
    audit.record(namespace=delivery.namespace, actor=actor, action="delivery_repeated", summary=summary)
    JOB.enqueue()


def _delivery(channel: Channel, event: Event) -> Delivery:
    return Delivery(
        namespace_id=channel.namespace_id,
        channel=channel,
        event=event.name,
        subject=event.subject,
        payload=event.model_dump(mode="json"),
    )


def _oldest_of_subject() -> Q:
    """Matches the oldest waiting delivery of each channel and subject, so a resolution never overtakes its alert."""
    with across_namespaces():
        waiting = Delivery.objects.filter(state=Delivery.State.WAITING)
    return Q(~Exists(waiting.filter(channel=OuterRef("channel"), subject=OuterRef("subject"), pk__lt=OuterRef("pk"))))


def _send_batch(turns: leases.Turns[Delivery], only: Q) -> list[Delivery]:
    """Sends concurrently, so a slow receiver delays the others by one timeout at most. The lease is longer."""
    batch = turns.claim(only, most=BATCH, related=["channel"])
    wanted = []
    for delivery in batch:
        if not delivery.channel.enabled:
            delivery.fail("The channel was switched off before this was sent.", permanent=True)
        elif _resolves_unsent_alert(delivery):
            delivery.fail(NEVER_HEARD, permanent=True)
        else:
            wanted.append(delivery)
    with lanes.busy_with(*(delivery.namespace_id for delivery in wanted)):
        if wanted:
            async_to_sync(_send_and_record)(wanted)
    return batch


async def _send_and_record(deliveries: Sequence[Delivery]) -> None:
    """What is sent but not recorded is sent again. So each is recorded as it ends, waiting out a database restart."""

    async def one(delivery: Delivery) -> None:
        await in_database(_record, delivery, await _send(delivery, client))

    async with Client() as client:
        await asyncio.gather(*map(one, deliveries))


def _record(delivery: Delivery, error: TransportError | None) -> None:
    if error is None:
        delivery.succeed()
    elif delivery.fail(str(error), permanent=error.permanent, retry_after_s=error.retry_after):
        logger.info("Delivery %s failed: %s", delivery.pk, error)
        if error.status == GONE:
            _switch_off(delivery)


def _resolves_unsent_alert(delivery: Delivery) -> bool:
    """Checked just before sending, because until then the alert itself may still be delivered."""
    if not delivery.payload.get("resolves"):
        return False
    with across_namespaces():
        sent = Delivery.objects.filter(channel=delivery.channel_id, subject=delivery.subject, state=Delivery.State.DONE)
        last = sent.filter(pk__lt=delivery.pk).order_by("pk").last()
    return last is None or bool(last.payload.get("resolves"))


async def _send_alone(delivery: Delivery) -> TransportError | None:
    async with Client() as client:
        return await _send(delivery, client)


async def _send(delivery: Delivery, client: Client) -> TransportError | None:
    try:
        message = Message(delivery.message_id, delivery.namespace.slug, Event.model_validate(delivery.payload))
        await transport_of(delivery.channel).send(message, client)
    except TransportError as error:
        return error
    except Refused as refusal:
        # A lost key may be restored in time.
        return TransportError(str(refusal), permanent=False)
    except Exception as error:
        # Log only the type, because the message could quote a secret.
        logger.error("Delivery %s crashed with %s", delivery.pk, type(error).__name__)
        return TransportError(leases.CRASHED, permanent=False)
    return None


def _switch_off(delivery: Delivery) -> None:
    with within(delivery.namespace):
        Channel.objects.filter(pk=delivery.channel_id).update(enabled=False)
        summary = f"Switched off the channel {delivery.channel.name}: its receiver answered 410 Gone."
        audit.record(namespace=delivery.namespace, actor="system", action="channel_disabled", summary=summary)


def _failure_line(delivery: Delivery) -> str:
    then = "It will be tried again." if delivery.state == Delivery.State.WAITING else "It was given up."
    return f"{delivery.namespace.slug}: {delivery.event} did not reach {delivery.channel}. {delivery.error} {then}"
