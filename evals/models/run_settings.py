"""A namespace's schedule, and each night on which it started a run."""

from datetime import time
from zoneinfo import ZoneInfo

from django.db import models
from django.utils import timezone

from evals.scoring.slots import Slots
from jobs.leases import Leased
from tenants.models import Owned
from tenants.secrets import SealedField

# PART How to reach a namespace's assistant.


class Target(Owned):
    DEFAULT = "default"

    name = models.SlugField(max_length=64, default=DEFAULT, db_index=False)
    # Fit to show and to snapshot: every secret is in `secrets`.
    config = models.JSONField()
    secrets = SealedField(editable=False)
    updated_at = models.DateTimeField(default=timezone.now, editable=False)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["namespace", "name"], name="target_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def is_builtin(self) -> bool:
        return bool(self.config.get("builtin"))

    @property
    def address(self) -> str:
        return "the built-in assistant" if self.is_builtin else self.config["url"]


# PART A namespace's schedule, and each night on which it started a run.


class Schedule(Owned):
    enabled = models.BooleanField("run every night", default=True)
    time = models.TimeField(default=time(2))
    zone = models.CharField("time zone", max_length=64, default="UTC")
    sealed_heartbeat_url = SealedField(blank=True, editable=False)
    # The run that is owed next. Both are empty while none is, so that time spent switched off is no gap.
    next_date = models.DateField(null=True, editable=False)
    next_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["namespace"], name="schedule_once")]

    def __str__(self) -> str:
        return f"Every night at {self.time:%H:%M} {self.zone}" if self.enabled else "No nightly run"

    @property
    def slots(self) -> Slots:
        return Slots(self.time, ZoneInfo(self.zone))


class Night(Leased):
    """A local date that has had its scheduled run. The work left on it is to ping the heartbeat URL."""

    date = models.DateField()
    run = models.ForeignKey("Run", null=True, on_delete=models.SET_NULL, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta(Leased.Meta):
        ordering = ["-date"]
        constraints = [models.UniqueConstraint(fields=["namespace", "date"], name="one_run_a_date")]

    def __str__(self) -> str:
        return str(self.date)
