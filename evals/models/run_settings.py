"""A namespace's settings for runs: its targets, run rules and schedule."""

from datetime import time
from typing import Any

from django.db import models
from django.utils import timezone

from evals.domain.outcomes import Rules
from jobs.leases import Leased
from tenants.compiled import Compiled
from tenants.models import Owned
from tenants.secrets import SealedField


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


class Pace(Owned):
    """How far ahead a target's requests are booked. It has a row of its own, which no edit of the target locks."""

    target = models.CharField(max_length=64)
    booked_until = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["namespace", "target"], name="pace_once")]

    def __str__(self) -> str:
        return self.target


class RunRules(Owned):
    """A namespace's own `Rules`, where it has set any."""

    values = models.JSONField(default=dict)

    class Meta:
        verbose_name_plural = "run rules"
        constraints = [models.UniqueConstraint(fields=["namespace"], name="rules_once")]

    @classmethod
    def current(cls) -> Rules:
        return Rules.model_validate(next((row.values for row in _stored_rules()), {}))


@Compiled
def _stored_rules() -> models.QuerySet[RunRules, Any]:
    return RunRules.objects.values_list("values")


class Schedule(Owned):
    enabled = models.BooleanField("run every night", default=True)
    time = models.TimeField(default=time(2))
    zone = models.CharField("time zone", max_length=64, default="UTC")
    sealed_heartbeat_url = SealedField(blank=True, editable=False)
    # The next run. Both are empty while the schedule is off, so that those nights don't count as missed.
    next_date = models.DateField(null=True, editable=False)
    next_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["namespace"], name="schedule_once")]

    def __str__(self) -> str:
        return f"Every night at {self.time:%H:%M} {self.zone}" if self.enabled else "No nightly run"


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
