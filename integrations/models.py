"""Channels, and each delivery of an event to one."""

import uuid

from django.db import models
from django.utils import timezone

from jobs.leases import Leased
from tenants.models import Owned
from tenants.secrets import SealedField


class Channel(Owned):
    class Severity(models.TextChoices):
        INFO = "info", "Every event"
        WARNING = "warning", "Warnings and critical alerts"
        CRITICAL = "critical", "Critical alerts only"

    name = models.CharField(max_length=100)
    kind = models.CharField(max_length=20, editable=False)
    severity = models.CharField("receives", max_length=20, choices=Severity)
    enabled = models.BooleanField(default=True)
    sealed = SealedField(editable=False)
    destination = models.TextField(editable=False, help_text="As much of the address as is no secret.")
    from_file = models.BooleanField(default=False, editable=False, help_text="Whether `configure` keeps it.")

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["namespace", "name"], name="channel_name_once")]

    def __str__(self) -> str:
        return self.name


class Delivery(Leased):
    """Written in the transaction that made its event, and sent afterwards."""

    PAUSES_S = (1, 3, 30, 120, 300, 1800, 3600, 2 * 3600, 5 * 3600, 8 * 3600, 8 * 3600)

    channel = models.ForeignKey(Channel, on_delete=models.CASCADE, related_name="deliveries")
    event = models.CharField(max_length=100)
    # What the event is about, such as "alert:12". A channel gets one subject's events in order.
    subject = models.CharField(max_length=100, db_index=True)
    payload = models.JSONField()
    # The same on every attempt, so that a receiver can tell a repeat.
    message_id = models.UUIDField(default=uuid.uuid4, editable=False)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta(Leased.Meta):
        ordering = ["-id"]
        verbose_name_plural = "deliveries"

    def __str__(self) -> str:
        return f"Delivery {self.pk}"

    @property
    def status(self) -> str:
        """For people: sent, failed, retrying or waiting."""
        if self.state == self.State.WAITING and self.error:
            return "retrying"
        return "sent" if self.state == self.State.DONE else str(self.state)
