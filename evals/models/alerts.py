"""Alerts, and each moment at which one has something to tell."""

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from core.database import choices
from evals.domain.outcomes import AlertType, Severity
from tenants.models import Owned


class Alert(Owned):
    type = models.CharField(max_length=30, choices=choices(AlertType))
    severity = models.CharField(max_length=20, choices=choices(Severity))
    message = models.TextField()
    query_ids = ArrayField(models.UUIDField(), default=list)
    run = models.ForeignKey("Run", null=True, on_delete=models.SET_NULL, related_name="+", verbose_name="latest run")
    opened_at = models.DateTimeField(default=timezone.now)
    acknowledged_at = models.DateTimeField(null=True)
    acknowledged_by = models.CharField(max_length=200, blank=True)
    resolved_at = models.DateTimeField(null=True)
    resolution = models.TextField(blank=True)

    class Meta:
        ordering = ["-id"]
        constraints = [
            models.UniqueConstraint(
                fields=["namespace", "type"], condition=models.Q(resolved_at=None), name="one_open_alert_a_type"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.get_type_display()} alert of {self.opened_at:%Y-%m-%d}"

    @property
    def status(self) -> str:
        if self.resolved_at:
            return "resolved"
        return "acknowledged" if self.acknowledged_at else "open"


class AlertEvent(Owned):
    """Each of these is worth a page; a night on which an alert only stays open makes none."""

    class Kind(models.TextChoices):
        OPENED = "opened"
        WORSENED = "worsened"
        RESOLVED = "resolved"

    alert = models.ForeignKey(Alert, on_delete=models.CASCADE, related_name="events")
    kind = models.CharField(max_length=20, choices=Kind)
    run = models.ForeignKey("Run", null=True, on_delete=models.SET_NULL, related_name="+")
    joined = ArrayField(models.UUIDField(), default=list)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]
