"""The table of traces whose spans may still be arriving."""

from django.db import models
from django.utils import timezone

from tenants.models import Owned


class OpenTrace(Owned):
    """What a trace's spans have said so far about its turn, masked. It is deleted after an hour."""

    # The same as its turn's.
    key = models.CharField(max_length=32)
    parts = models.JSONField(default=dict)
    opened_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["namespace", "key"], name="open_trace_once")]

    def __str__(self) -> str:
        return self.key
