"""The stored counts of traffic, which let the Traffic page open without reading a turn."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta

from django.db import transaction
from django.db.models import Count, F, Max, Sum
from django.db.models.functions import Greatest, TruncDate, TruncHour

from sampling.models import Flag, TrafficTotal, Turn
from tenants.models import Namespace

# A turn is committed within this long of being received.
LATE = timedelta(hours=1)
DAYS_SHOWN = 30
KEPT = timedelta(days=90)


@dataclass(frozen=True)
class DayTotal:
    day: date
    turns: int = 0
    screened: int = 0
    flags: dict[str, int] = field(default_factory=dict)

    @property
    def flagged_share(self) -> float | None:
        return sum(self.flags.values()) / self.screened if self.screened else None


def count_arrivals(namespace: Namespace) -> None:
    """Counts the latest hours' turns again. An hour's count never falls, so turns that have expired stay in it."""
    turns = Turn.objects.all()
    if latest := TrafficTotal.objects.filter(turns__gt=0).aggregate(hour=Max("received_hour"))["hour"]:
        turns = turns.filter(received_at__gte=latest - LATE)
        TrafficTotal.objects.filter(received_hour__lt=latest - KEPT).delete()
    places = turns.annotate(hour=TruncHour("received_at", tzinfo=UTC), day=TruncDate("at", tzinfo=UTC))
    hours: dict[datetime, dict[date, int]] = defaultdict(dict)
    for hour, day, count in places.values_list("hour", "day").annotate(turns=Count("*")).order_by("hour"):
        hours[hour][day] = count
    for hour, days in hours.items():
        of_hour = TrafficTotal.objects.filter(received_hour=hour)
        stored = dict(of_hour.filter(turns__gt=0).values_list("day", "turns"))
        if days != stored and sum(days.values()) >= sum(stored.values()):
            # All of the hour's days at once, since a late span can move a turn's start to the day before.
            with transaction.atomic():
                of_hour.update(turns=0)
                for day, count in days.items():
                    of_hour.update_or_create(
                        namespace=namespace, received_hour=hour, day=day, defaults={"turns": count}
                    )


def count_screened(turn: Turn, flag: str) -> None:
    """`turn` is as it was before. One that a late span changed is screened twice, and counted once."""
    changes = Counter({"screened": int(turn.topic_id is None), flag: 1})
    changes[turn.flag] -= 1
    hour = turn.received_at.astimezone(UTC).replace(minute=0, second=0, microsecond=0)
    place = {"namespace_id": turn.namespace_id, "received_hour": hour, "day": turn.at.astimezone(UTC).date()}
    added = {name: Greatest(F(name) + change, 0) for name, change in changes.items() if name}
    if not TrafficTotal.objects.filter(**place).update(**added):
        TrafficTotal.objects.create(**place)
        TrafficTotal.objects.filter(**place).update(**added)


def daily() -> list[DayTotal]:
    """Up to 30 days, ending with the latest that had traffic, oldest first."""
    if not (last := TrafficTotal.objects.aggregate(day=Max("day"))["day"]):
        return []
    shown = TrafficTotal.objects.filter(day__gt=last - timedelta(days=DAYS_SHOWN))
    rows = shown.values_list("day").annotate(*(Sum(name) for name in ["turns", "screened", *Flag.values]))
    totals = {
        day: DayTotal(day, max(turns, screened), screened, dict(zip(Flag.values, flags, strict=True)))
        for day, turns, screened, *flags in rows
    }
    first = min(totals)
    days = (first + timedelta(days=number) for number in range((last - first).days + 1))
    return [totals.get(day, DayTotal(day)) for day in days]
