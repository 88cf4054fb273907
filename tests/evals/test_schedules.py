import random
from datetime import UTC, date, datetime, time, timedelta
from itertools import pairwise
from unittest.mock import Mock
from zoneinfo import ZoneInfo

import pytest
from django.db import OperationalError
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from evals import schedules
from evals.models import Alert, Night, Run, Schedule
from evals.runs.worker import carry_out_runs
from evals.schedules import ScheduleSettings, Slots, save_schedule, start_due_runs
from integrations.channels.deliveries import send_due
from jobs import queue
from tenants.models import Namespace
from tenants.roles import Role
from tenants.secrets import unseal

PAGE = "/admin/evals/schedule/"


class Clock:
    def __init__(self, namespace):
        self.namespace = namespace

    def set(self, moment):
        self.now = datetime.fromisoformat(moment).replace(tzinfo=UTC)

    def tick(self, *moments):
        for moment in moments:
            self.set(moment)
            start_due_runs()

    def save(self, moment, **settings):
        self.set(moment)
        save_schedule(namespace=self.namespace, settings=ScheduleSettings(**settings), actor="test")


@pytest.fixture
def clock(rig, monkeypatch):
    rig.add("How many bolts?")
    Namespace.objects.update(created_at=datetime(2020, 1, 1, tzinfo=UTC))
    clock = Clock(rig.namespace)
    clock.set("2025-03-01 12:00")
    monkeypatch.setattr(timezone, "now", lambda: clock.now)
    return clock


def nights():
    return [f"{day:%m-%d}" for day in Night.objects.order_by("date").values_list("date", flat=True)]


def test_by_default_a_run_is_queued_once_at_two_utc(clock):
    clock.tick("2025-03-01 12:00", "2025-03-02 01:59")
    assert not Run.objects.exists()
    clock.tick("2025-03-02 02:00")
    carry_out_runs()
    clock.tick("2025-03-02 02:00", "2025-03-02 02:01", "2025-03-02 23:59")
    run = Run.objects.get()
    assert (run.state, run.started_by, run.summary.golden.passed) == ("complete", "schedule", 1)
    assert not Alert.objects.exists()


def test_after_four_nights_down_there_is_one_run_and_the_gap_is_reported(clock, receiver):
    receiver.channel(clock.namespace)
    clock.tick("2025-03-01 12:00", "2025-03-05 09:00", "2025-03-05 09:01")
    carry_out_runs()
    alert = Alert.objects.get()
    assert (Run.objects.count(), alert.type, alert.severity, alert.resolved_at) == (1, "run_missed", "critical", None)
    assert "4 nightly runs did not happen, from 2025-03-02 to 2025-03-05" in alert.message
    clock.tick("2025-03-06 02:00")
    carry_out_runs()
    send_due()
    assert receiver.events == ["eval_run_missed", "eval_alert_resolved"]


def test_a_late_run_is_no_missed_one_nor_is_a_night_run_by_hand(clock, rig):
    clock.tick("2025-03-01 12:00", "2025-03-02 07:00")
    carry_out_runs()
    clock.set("2025-03-03 03:00")
    rig.run()
    clock.tick("2025-03-04 02:00")
    assert nights() == ["03-02", "03-04"] and not Alert.objects.exists()


@pytest.mark.parametrize("first", [date(2025, 3, 29), date(2025, 10, 25)])
def test_one_run_per_local_date_when_the_clocks_change(clock, first):
    clock.save(f"{first - timedelta(days=1)} 12:00", time="02:30", zone="Europe/Berlin")
    days = [first + timedelta(days=number) for number in range(3)]
    clock.tick(*(f"{day} {at}" for day in days for at in ("00:29", "00:30", "01:30", "02:30")))
    assert nights() == [f"{day:%m-%d}" for day in days] and not Alert.objects.exists()


@given(
    st.sampled_from(["UTC", "Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Pacific/Kiritimati"]),
    st.times(),
    st.datetimes(datetime(2024, 1, 1), datetime(2030, 1, 1), timezones=st.just(UTC)),  # noqa: DTZ001
)
def test_every_moment_lies_between_two_slots(zone, at, moment):
    slots = Slots(at.replace(fold=0), ZoneInfo(zone))
    day = slots.latest(moment)
    assert slots.on(day) <= moment < slots.on(day + timedelta(days=1))


@pytest.mark.parametrize(
    ("saved_at", "change", "following"),
    [
        ("03-02 03:00", {"time": "04:00"}, ["03-03 04:00", "03-04 04:00"]),
        ("03-02 09:00", {"time": "22:00"}, ["03-03 14:00", "03-04 22:00", "03-05 22:00"]),
        ("03-02 23:00", {"time": "22:00"}, ["03-03 14:00", "03-04 22:00"]),
        ("03-03 01:30", {"time": "01:00"}, ["03-03 02:00", "03-04 01:00"]),
        ("03-02 14:00", {"zone": "Pacific/Auckland"}, ["03-03 02:00", "03-03 13:00", "03-04 13:00"]),
    ],
)
def test_moving_the_time_neither_repeats_nor_skips_a_night(clock, saved_at, change, following):
    clock.tick("2025-03-01 12:00", "2025-03-02 02:00")
    clock.save(f"2025-{saved_at}", **change)
    for count, moment in enumerate(following, 2):
        Run.objects.update(state=Run.State.CANCELLED)
        assert f"{Schedule.objects.get().next_at:%m-%d %H:%M}" == moment
        clock.tick(f"2025-{moment}", f"2025-{moment}")
        assert Run.objects.count() == count


@pytest.mark.parametrize("zones", [["UTC"], ["UTC", "Asia/Tokyo", "America/Los_Angeles"]])
def test_however_the_schedule_is_changed_each_date_has_one_run(clock, zones):
    chance = random.Random(1)
    clock.tick("2025-03-01 12:00", "2025-03-02 02:00")
    for _ in range(25):
        Run.objects.update(state=Run.State.CANCELLED)
        for _ in range(chance.randrange(3)):
            moment = clock.now + (Schedule.objects.get().next_at - clock.now) * chance.random()
            clock.save(str(moment), time=time(chance.randrange(24)), zone=chance.choice(zones))
        clock.tick(str(max(clock.now, Schedule.objects.get().next_at)))
    made = list(Night.objects.order_by("created_at"))
    assert len(made) == Run.objects.count() == 26 and not Alert.objects.exists()
    assert max(later.created_at - night.created_at for night, later in pairwise(made)) <= timedelta(hours=36)
    if zones == ["UTC"]:
        assert [night.created_at.date() for night in made] == [date(2025, 3, 2) + timedelta(n) for n in range(26)]


def test_moving_the_time_before_the_first_run_keeps_that_run(clock):
    clock.tick("2025-03-01 12:00")
    clock.save("2025-03-02 01:30", time="01:00")
    clock.tick("2025-03-02 02:00")
    assert nights() == ["03-02"]


@pytest.mark.parametrize("how", ["disabled", "inactive"])
def test_time_switched_off_has_no_run_and_is_no_gap(clock, how):
    def switch(moment, on):
        clock.save(moment, enabled=on) if how == "disabled" else Namespace.objects.update(is_active=on)

    clock.tick("2025-03-01 12:00")
    switch("2025-03-01 13:00", False)
    clock.tick("2025-03-02 02:00")
    switch("2025-03-09 12:00", True)
    clock.tick("2025-03-09 12:00", "2025-03-10 02:00")
    assert nights() == ["03-10"] and not Alert.objects.exists()


def test_the_heartbeat_is_pinged_once_and_only_after_the_run(clock, receiver):
    now = datetime.now(UTC).replace(tzinfo=None)
    clock.save(str(now - timedelta(hours=1)), time=now.time(), heartbeat_url=f"{receiver.url}/ping")
    clock.tick(str(now + timedelta(hours=1)))
    schedules.ping_due()
    assert Night.objects.exists() and not receiver.got
    carry_out_runs()
    schedules.ping_due()
    schedules.ping_due()
    assert [one.path for one in receiver.got] == ["/ping"]


def test_the_page_saves_keeps_and_removes_but_never_shows_the_heartbeat(client_as):
    admin, typed = client_as(Role.ADMIN), {"enabled": "on", "time": "03:15", "zone": "Asia/Tokyo"}
    url = "https://monitor.example/s3cret"
    assert "It must be a whole address" in admin.post(PAGE, {**typed, "heartbeat_url": "monitor"}).text
    admin.post(PAGE, {**typed, "heartbeat_url": url})
    page = admin.post(PAGE, typed, follow=True).text
    assert "at 03:15 Asia/Tokyo, in" in page and "s3cret" not in page
    assert client_as(Role.REVIEWER).post(PAGE, {**typed, "time": "04:00"}).status_code == 403
    schedule = Schedule.objects.get()
    assert (schedule.time, unseal(schedule.sealed_heartbeat_url)) == (time(3, 15), url)
    admin.post(PAGE, {**typed, "remove_heartbeat": "on"})
    assert Schedule.objects.get().sealed_heartbeat_url == ""


def test_the_page_says_when_no_worker_takes_the_run(clock, client_as):
    clock.tick("2025-03-01 12:00")
    clock.set("2025-03-02 03:00")
    assert "no worker has started it" in client_as(Role.VIEWER).get(PAGE).text


def test_an_outage_ends_the_round_and_the_night_stays_due(clock, monkeypatch):
    clock.tick("2025-03-01 12:00")
    with monkeypatch.context() as patch, pytest.raises(OperationalError):
        patch.setattr(schedules, "queue_run", Mock(side_effect=OperationalError))
        clock.tick("2025-03-02 02:00")
    clock.tick("2025-03-02 02:01")
    assert nights() == ["03-02"]


def test_a_stopping_worker_leaves_the_due_nights_to_the_next(clock, monkeypatch):
    clock.tick("2025-03-01 12:00")
    with monkeypatch.context() as patch:
        patch.setattr(queue, "stopping", lambda: True)
        clock.tick("2025-03-02 02:00")
    assert nights() == []
    clock.tick("2025-03-02 02:01")
    assert nights() == ["03-02"]
