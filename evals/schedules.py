"""Starts each namespace's nightly run, reports the nights that had none, and pings the heartbeat URL."""

import logging
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo, available_timezones

from asgiref.sync import async_to_sync
from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.db.models.functions import TruncDate
from django.utils import timezone
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator
from yarl import URL

from core.text import counted, one_line
from evals import alerts
from evals.domain.outcomes import AlertType, RaisedAlert, Severity
from evals.models import Night, Run, Schedule
from evals.runs.requests import RunRequest, queue_run
from integrations.channels.base import MAX_REPLY_BYTES, TIMEOUT_S, Url
from integrations.http import Client, TransportError
from jobs import leases, queue
from jobs.queue import Job
from tenants import audit
from tenants.models import Namespace
from tenants.scoping import across_namespaces, within
from tenants.secrets import seal, unseal

logger = logging.getLogger(__name__)

HEARTBEAT_JOB = Job("heartbeats", lanes=4)
JOB = Job("schedules")
ACTOR = "schedule"
# A slot this recent still counts for a schedule that is new, since the tick comes only once a minute.
JUST_NOW = timedelta(minutes=2)
# A run that starts later than this is no longer that night's.
MISSED_AFTER = timedelta(hours=6)
TIME_FORMATS = ("%H:%M", "%H:%M:%S", "%H.%M", "%I:%M%p", "%I%p")
DAY = timedelta(days=1)
# After a move from 02:00 to 22:00, the next date's run would otherwise come 44 hours after the last.
LONGEST_GAP = timedelta(hours=36)


@dataclass(frozen=True)
class Slots:
    """When a nightly run is due: once on each local date, whatever the clocks do."""

    time: time
    zone: ZoneInfo

    @classmethod
    def of(cls, schedule: Schedule) -> Self:
        return cls(schedule.time, ZoneInfo(schedule.zone))

    def on(self, day: date) -> datetime:
        """If the clocks skip this time, the slot is an hour later. If they repeat it, the first one counts."""
        return datetime.combine(day, self.time, self.zone).astimezone(UTC)

    def day_of(self, moment: datetime) -> date:
        return moment.astimezone(self.zone).date()

    def latest(self, moment: datetime) -> date:
        """The last date whose slot has come."""
        day = self.day_of(moment)
        while self.on(day) > moment:
            day -= DAY
        return day


def _clock_time(value: Any) -> time:
    if isinstance(value, time):
        return value
    for spelling in TIME_FORMATS if isinstance(value, str) else ():
        try:
            return datetime.strptime(value.replace(" ", ""), spelling).time()  # noqa: DTZ007
        except ValueError:
            continue
    raise ValueError('must be a time of day in quotes, such as "02:30"')


class ScheduleSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    enabled: bool = True
    at: Annotated[time, BeforeValidator(_clock_time)] = Field(time(2), alias="time")
    zone: str = "UTC"
    # Left out, the stored one stays. Null or empty removes it.
    heartbeat_url: Annotated[Url | None, BeforeValidator(lambda url: url or None)] = Field(None, repr=False)

    @model_validator(mode="before")
    @classmethod
    def _in_short(cls, settings: Any) -> Any:
        if isinstance(settings, bool):
            return {"enabled": settings}
        return settings if isinstance(settings, dict | cls) else {"time": settings}

    @field_validator("zone")
    @classmethod
    def _known_zone(cls, zone: str) -> str:
        if known := {name.lower(): name for name in zones()}.get(zone.lower().replace(" ", "_")):
            return known
        raise ValueError(f"{one_line(zone, 60)} is not a time zone. Use a name such as Europe/Berlin, or UTC")


@cache
def zones() -> list[str]:
    return sorted(available_timezones() - {"localtime", "Factory"})


def schedule_of(namespace: Namespace) -> Schedule:
    """The stored schedule, or the default one, unsaved."""
    return Schedule.objects.filter(namespace=namespace).first() or Schedule(namespace=namespace)


def is_overdue(schedule: Schedule, now: datetime) -> bool:
    """Whether a worker, if one were up, would have started the run by now."""
    return schedule.next_at is not None and now - schedule.next_at > JUST_NOW


@transaction.atomic
def save_schedule(*, namespace: Namespace, settings: ScheduleSettings, actor: str) -> Schedule:
    """Change what `settings` names, and keep the rest."""
    namespace.lock()
    schedule, now, given = schedule_of(namespace), timezone.now(), settings.model_fields_set
    before = str(schedule)
    schedule.enabled = settings.enabled if "enabled" in given else schedule.enabled
    schedule.time = settings.at.replace(second=0, microsecond=0) if "at" in given else schedule.time
    schedule.zone = settings.zone if "zone" in given else schedule.zone
    if "heartbeat_url" in given:
        schedule.sealed_heartbeat_url = seal(settings.heartbeat_url) if settings.heartbeat_url else ""
    if not (schedule.enabled and namespace.is_active):
        schedule.next_date = schedule.next_at = None
    elif str(schedule) != before or not schedule.next_at:
        _move(schedule, now)
    schedule.save()
    if str(schedule) != before:
        audit.record(namespace=namespace, actor=actor, action="schedule_changed", summary=f"{schedule}.")
    JOB.enqueue()
    return schedule


def start_due_runs(now: datetime | None = None) -> None:
    now = now or timezone.now()
    with across_namespaces():
        Schedule.objects.filter(namespace__is_active=False).exclude(next_at=None).update(next_date=None, next_at=None)
        not_due = Schedule.objects.filter(Q(enabled=False) | Q(next_at__gt=now)).values("namespace")
        namespaces = list(Namespace.objects.filter(is_active=True).exclude(pk__in=not_due))
    for namespace in namespaces:
        if queue.stopping():
            JOB.enqueue()
            return
        with within(namespace), JOB.skipping_if_failed(f"Scheduling the run of {namespace.slug}"):
            _start_if_due(namespace, now)
    with across_namespaces():
        soonest = Schedule.objects.filter(next_at__gt=now).order_by("next_at").values_list("next_at", flat=True).first()
    if soonest:
        JOB.enqueue(after_s=(soonest - now).total_seconds())


@transaction.atomic
def _start_if_due(namespace: Namespace, now: datetime) -> None:
    namespace.lock()
    schedule = schedule_of(namespace)
    if not schedule.enabled:
        return
    if not schedule.next_at:
        _plan(schedule, since=max(namespace.created_at, now - JUST_NOW))
    if schedule.next_date and schedule.next_at and schedule.next_at <= now:
        today = max(Slots.of(schedule).latest(now), schedule.next_date)
        missed = _missed(schedule, schedule.next_date, today, now) if now - schedule.next_at > MISSED_AFTER else []
        if not (night := Night.objects.filter(date=today).first()):
            night = Night(namespace=namespace, date=today, created_at=now)
            night.run = queue_run(namespace=namespace, request=RunRequest(), actor=ACTOR, is_scheduled=True)
            night.state = Night.State.WAITING if schedule.sealed_heartbeat_url else Night.State.DONE
            night.save()
        if missed:
            alerts.raise_alert(namespace=namespace, raised=_gap(schedule, missed), run=night.run, is_news=True)
        _plan(schedule, since=now)
    schedule.save()


def _plan(schedule: Schedule, *, since: datetime) -> None:
    """Set the next run to the first slot after `since` whose date has had none."""
    day = Slots.of(schedule).latest(since) + DAY
    while Night.objects.filter(date=day).exists():
        day += DAY
    schedule.next_date, schedule.next_at = day, Slots.of(schedule).on(day)
    if last := Night.objects.filter(date=day - DAY, created_at__gt=since - LONGEST_GAP).first():
        schedule.next_at = min(schedule.next_at, last.created_at + LONGEST_GAP)


def _move(schedule: Schedule, now: datetime) -> None:
    """Move the next run to the new time, unless it is overdue, or its date would then be skipped."""
    day, moment = schedule.next_date, schedule.next_at
    _plan(schedule, since=now - JUST_NOW)
    if day and moment and schedule.next_date and (moment <= now or schedule.next_date > day):
        schedule.next_date, schedule.next_at = day, moment


def _missed(schedule: Schedule, first: date, last: date, now: datetime) -> list[date]:
    """The dates that went without a run. One made by hand or by cron is as good as ours."""
    slots = Slots.of(schedule)
    runs = Run.objects.filter(state=Run.State.COMPLETE, staging=False, started_at__gt=slots.on(first - DAY))
    covered = set(runs.order_by().values_list(TruncDate("started_at", tzinfo=slots.zone), flat=True))
    days = (first + DAY * number for number in range((last - first).days + 1))
    return [day for day in days if day not in covered and now - slots.on(day) > MISSED_AFTER]


def _gap(schedule: Schedule, missed: list[date]) -> RaisedAlert:
    when = f"on {missed[0]}" if len(missed) == 1 else f"from {missed[0]} to {missed[-1]}"
    return RaisedAlert(
        type=AlertType.RUN_MISSED,
        severity=Severity.CRITICAL,
        message=f"{counted(len(missed), 'nightly run')} did not happen, {when} ({schedule.time:%H:%M} "
        f"{schedule.zone}). One run was started to catch up. Check that the workers stay up.",
    )


def ping_due() -> None:
    """After each scheduled night. Workers that are down can't report it, but an outside monitor misses the ping."""
    with across_namespaces():
        complete = Run.objects.filter(state=Run.State.COMPLETE, staging=False)
    # Not only the night's own run: one that was cut off may have been replaced.
    since = complete.filter(namespace=OuterRef("namespace"), started_at__gte=OuterRef("created_at"))
    leases.work_through(HEARTBEAT_JOB, Night, _ping, Q(Exists(since)))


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
        response.raise_for_status()
