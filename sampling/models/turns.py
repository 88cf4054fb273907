"""The table of live traffic."""

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from core.text import one_line
from tenants.models import Owned


class Turn(Owned):
    """A real user's question and the assistant's answer. Its texts are masked, and it is deleted when it is old."""

    # A digest of the sender's id, which may itself hold an address.
    key = models.CharField(max_length=32, editable=False)
    # The sender's id, masked. For a trace it is the trace id, by which a tracing tool finds it.
    external_id = models.TextField(blank=True)
    query = models.TextField()
    answer = models.TextField(blank=True)
    # Each has the fields of a `Source` that are set, so `Source(**one)` reads it.
    sources = models.JSONField(default=list, blank=True)
    # As a query's history: `{role, content}` objects, or the user's earlier questions as strings.
    history = models.JSONField(default=list, blank=True)
    tags = ArrayField(models.CharField(max_length=200), default=list, blank=True)
    # Keyed digests of the sender's ids. Blank if it gave none.
    session = models.CharField(max_length=32, blank=True)
    person = models.CharField(max_length=32, blank=True)

    # When it happened, as the sender says. Never later than `received_at`.
    at = models.DateTimeField(default=timezone.now)
    received_at = models.DateTimeField(default=timezone.now)
    # It is not screened before this. A trace's turn waits a little, since more spans may come and change it.
    due_at = models.DateTimeField(default=timezone.now)
    # Set back to None if a late span changes the turn.
    screened_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["namespace", "key"], name="turn_once")]
        indexes = [
            models.Index(fields=["namespace", "due_at"], condition=models.Q(screened_at=None), name="turn_unscreened"),
            models.Index(fields=["namespace", "session", "at"], condition=~models.Q(session=""), name="turn_session"),
            models.Index(fields=["namespace", "received_at"], name="turn_age"),
        ]

    def __str__(self) -> str:
        return one_line(self.query, 100)
