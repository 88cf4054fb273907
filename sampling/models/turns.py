"""The tables of live traffic: its turns, their topics, and what screening has counted."""

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Cast, Coalesce, NullIf
from django.utils import timezone

from core.text import one_line
from evals.models import Query
from jobs.leases import Leased
from tenants.models import Owned


class Flag(models.TextChoices):
    CONTRADICTS = "contradicts", "Contradicts the manual"
    UNSUPPORTED = "unsupported", "Not in its sources"
    REFUSED = "refused", "Refused"
    ASKED_AGAIN = "asked_again", "Asked again"


class Topic(Owned):
    """Screened turns that ask the same thing. It is deleted with the last of them."""

    # The commonest wording among the turns that are still stored.
    question = models.TextField()
    # Its card, or the query that already asked this.
    query = models.ForeignKey(Query, null=True, on_delete=models.SET_NULL, related_name="+")
    # A golden query that is near it, and a digest of the golden queries among which that was looked for.
    golden = models.ForeignKey(Query, null=True, on_delete=models.SET_NULL, related_name="+")
    golden_stamp = models.CharField(max_length=32, blank=True)

    # Counts of its stored turns. They are out of date while `is_counted` is false.
    turns = models.PositiveIntegerField(default=0)
    people = models.PositiveIntegerField(default=0)
    flagged = models.PositiveIntegerField(default=0)
    is_counted = models.BooleanField(default=False)
    # When its oldest turn was received, which tells whether any has expired.
    oldest_at = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name = verbose_name_plural = "traffic"
        indexes = [
            models.Index(fields=["namespace", "-turns"], name="topic_size"),
            models.Index(fields=["namespace"], condition=models.Q(is_counted=False), name="topic_uncounted"),
        ]

    def __str__(self) -> str:
        return one_line(self.question, 100)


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

    # What screening found.
    topic = models.ForeignKey(Topic, null=True, blank=True, on_delete=models.SET_NULL, related_name="+", db_index=False)
    flag = models.CharField(max_length=20, choices=Flag, blank=True, default="", db_default="")
    # The rules decided it, so it is seldom noise.
    is_firm = models.BooleanField(default=False, db_default=False)
    reason = models.TextField(blank=True, default="", db_default="")
    # For a question that was asked again: the answer that didn't help.
    earlier_answer = models.TextField(blank=True, default="", db_default="")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["namespace", "key"], name="turn_once")]
        indexes = [
            models.Index(fields=["namespace", "due_at"], condition=models.Q(screened_at=None), name="turn_unscreened"),
            models.Index(fields=["namespace", "session", "at"], condition=~models.Q(session=""), name="turn_session"),
            models.Index(fields=["namespace", "received_at"], name="turn_age"),
            models.Index(fields=["topic"], condition=models.Q(topic__isnull=False), name="turn_topic"),
            models.Index(fields=["namespace", "topic"], condition=~models.Q(flag=""), name="turn_flagged"),
        ]

    def __str__(self) -> str:
        return one_line(self.query, 100)


# Who asked. Where the sender names neither a user nor a session, each turn counts as a person.
ASKER = Coalesce(
    NullIf("person", models.Value("")), NullIf("session", models.Value("")), Cast("pk", models.CharField())
)


class TrafficTotal(Owned):
    """Counts of the turns that were received in one hour and happened on one day (UTC). They outlive the turns."""

    received_hour = models.DateTimeField()
    day = models.DateField()
    turns = models.PositiveIntegerField(default=0)
    screened = models.PositiveIntegerField(default=0)
    # One for each `Flag`.
    contradicts = models.PositiveIntegerField(default=0)
    unsupported = models.PositiveIntegerField(default=0)
    refused = models.PositiveIntegerField(default=0)
    asked_again = models.PositiveIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["namespace", "received_hour", "day"], name="traffic_total_once")]

    def __str__(self) -> str:
        return str(self.day)


class Screening(Leased):
    """The work of screening one namespace's traffic, and how much of a day's budget it has spent."""

    day = models.DateField(null=True)
    spent = models.PositiveIntegerField(default=0)
    # When the totals, topics and cards were last brought up to date.
    summed_at = models.DateTimeField(null=True)

    class Meta(Leased.Meta):
        constraints = [models.UniqueConstraint(fields=["namespace"], name="screening_once")]

    def __str__(self) -> str:
        return f"{self.spent} turns on {self.day}"
