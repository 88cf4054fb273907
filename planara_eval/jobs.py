"""The one django-q2 schedule. Each minute it has every job look for its due rows."""

from django.conf import settings
from django.db import connection, transaction
from django_q.models import Schedule

from jobs import queue

TICK = "planara_eval.jobs.tick"
TICK_LOCK = 0x7469636B


def tick() -> None:
    for job in settings.PLANARA_JOBS:
        queue.enqueue(job)


@transaction.atomic
def start_ticking() -> None:
    """Make sure of the schedule, and tick now, since django-q2 first looks at it after half a minute."""
    with connection.cursor() as cursor:
        # Its table has no unique name, and two clusters may start at once.
        cursor.execute("SELECT pg_advisory_xact_lock(%s)", [TICK_LOCK])
    values = {"func": TICK, "schedule_type": Schedule.MINUTES, "minutes": 1, "repeats": -1}
    Schedule.objects.update_or_create(name="tick", defaults=values)
    tick()
