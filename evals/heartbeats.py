"""Pings a namespace's heartbeat URL after each scheduled night, since a dead worker can't report itself."""

from asgiref.sync import async_to_sync
from django.db.models import Exists, OuterRef, Q
from yarl import URL

from evals.models import Night, Run, Schedule
from integrations.channels.protocol import MAX_REPLY_BYTES, TIMEOUT_S
from integrations.http import Client, TransportError
from tenants import leases
from tenants.scoping import across_namespaces
from tenants.secrets import unseal

JOB = "evals.heartbeats.ping_due"


def ping_due() -> None:
    with across_namespaces():
        complete = Run.objects.filter(state=Run.State.COMPLETE, staging=False)
    # Not only the night's own run: one that was cut off may have been replaced.
    since = complete.filter(namespace=OuterRef("namespace"), started_at__gte=OuterRef("created_at"))
    leases.work_through(JOB, Night, _ping, Q(Exists(since)))


def _ping(night: Night) -> None:
    sealed = Schedule.objects.values_list("sealed_heartbeat_url", flat=True).first()
    try:
        if sealed:
            async_to_sync(_get)(URL(unseal(sealed)))
    except TransportError as error:
        night.fail(str(error), permanent=error.permanent, retry_after_s=error.retry_after)


async def _get(url: URL) -> None:
    async with (
        Client() as client,
        client.request("GET", url, headers={}, body=None, timeout_s=TIMEOUT_S, max_bytes=MAX_REPLY_BYTES) as response,
    ):
        response.raise_for_status(path_is_secret=True)
