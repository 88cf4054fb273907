"""Baselines and their entries. Rows are added, never changed."""

from functools import cached_property
from typing import Any

from django.db import models
from django.utils import timezone

from core.database import UNINDEXED, choices
from evals.domain.attempts import Attempt, load_attempts
from evals.domain.outcomes import Outcome, typical_answer
from tenants.models import Owned


class Immutable(Owned):
    class Meta:
        abstract = True

    def save(self, *args: Any, **kwargs: Any) -> None:
        if not self._state.adding:
            raise TypeError(f"A {self._meta.verbose_name} never changes: lock a new baseline.")
        super().save(*args, **kwargs)


class Baseline(Immutable):
    number = models.PositiveIntegerField()
    run = models.ForeignKey("Run", on_delete=models.RESTRICT, related_name="locks")
    # The last run that was locked whole, and so holds what approved queries are compared with.
    whole_run = models.ForeignKey("Run", null=True, on_delete=models.RESTRICT, related_name="+")
    locked_by = models.CharField(max_length=200)
    locked_at = models.DateTimeField(default=timezone.now)
    note = models.TextField(blank=True)
    total = models.PositiveIntegerField()
    passed = models.PositiveIntegerField()

    class Meta:
        ordering = ["-number"]
        constraints = [models.UniqueConstraint(fields=["namespace", "number"], name="baseline_number")]

    def __str__(self) -> str:
        return f"Baseline {self.number}"

    @classmethod
    def current(cls) -> "Baseline | None":
        return cls.objects.first()

    @property
    def pass_rate(self) -> float | None:
        return self.passed / self.total if self.total else None


class BaselineFile(Immutable):
    """A baseline that was read from a file, for the runs that name it. It never becomes the namespace's own."""

    name = models.TextField()
    digest = models.CharField(max_length=32)
    total = models.PositiveIntegerField()
    passed = models.PositiveIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["namespace", "digest"], name="baseline_file_once")]

    def __str__(self) -> str:
        return self.name


class Entry(Immutable):
    """How a query did, with its own copy of the answers. With no baseline or file, it was earned by passing."""

    baseline = models.ForeignKey(Baseline, null=True, on_delete=models.CASCADE, related_name="entries", db_index=False)
    file = models.ForeignKey(BaselineFile, null=True, on_delete=models.CASCADE, related_name="entries")
    query = models.ForeignKey("Query", on_delete=models.RESTRICT, related_name="+")
    revision = models.ForeignKey("Revision", on_delete=models.RESTRICT, related_name="+", **UNINDEXED)
    outcome = models.CharField(max_length=20, choices=choices(Outcome))
    confidence = models.FloatField(null=True)
    unsupported = models.PositiveIntegerField(null=True)
    log = models.JSONField()
    grader = models.CharField(max_length=300)
    rates = models.JSONField(null=True, help_text="Its pass rates. Null if its answers are all that is known.")
    of_other_checks = models.BooleanField(db_default=False, help_text="Read from a file written before an edit.")

    class Meta:
        verbose_name = "baseline entry"
        verbose_name_plural = "baseline entries"
        ordering = ["revision_id"]
        constraints = [
            models.UniqueConstraint(fields=["baseline", "query"], name="one_entry_a_query"),
            models.CheckConstraint(
                condition=models.Q(outcome__in=["passed", "flaky", "unsure", "failed"]), name="entry_graded"
            ),
        ]

    @cached_property
    def history(self) -> list[Attempt]:
        return load_attempts(self.log)

    @property
    def typical(self) -> Attempt:
        return typical_answer(self.history, self.outcome)
