"""A query as it stands, and each version that it has had."""

import uuid

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from core.database import choices
from core.text import one_line
from evals.domain.outcomes import PASSES_TO_PROMOTE
from evals.domain.spec import QuerySpec, Status, title_of
from tenants.models import Owned


class Query(Owned):
    """Written only through `evals.queries.store`, which keeps the history and the derived columns true."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    # The spec, whole. The columns after it repeat parts of it for searching and constraints.
    content = models.JSONField(editable=False)
    key = models.CharField("own id", max_length=200, blank=True)
    # The spec's title: for a follow-up, it names the earlier questions too.
    text = models.TextField()
    status = models.CharField(max_length=20, choices=choices(Status))
    type = models.CharField(max_length=200)
    tags = ArrayField(models.CharField(max_length=200), blank=True, default=list)
    match_key = models.CharField(max_length=32, editable=False)
    fingerprint = models.CharField(max_length=32, editable=False)
    version = models.PositiveIntegerField(default=0, editable=False)

    origin = models.CharField(max_length=20, default="manual", editable=False)
    # The version that the last import wrote or agreed with. A later one is an edit made here.
    imported_version = models.PositiveIntegerField(null=True, editable=False)
    streak = models.PositiveIntegerField("passed runs in a row", default=0, editable=False)
    # The reference that passing runs earned where the baseline has none, or a failure.
    earned = models.ForeignKey("Entry", null=True, editable=False, on_delete=models.SET_NULL, related_name="+")
    # Its pass rates since its reference was set, and what they were counted under. Null until a run has added to them.
    rates = models.JSONField(null=True, editable=False)
    basis = models.CharField(max_length=70, blank=True, editable=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    updated_at = models.DateTimeField(default=timezone.now, editable=False)

    class Meta:
        verbose_name_plural = "queries"
        ordering = ["created_at", "id"]
        indexes = [
            models.Index(fields=["namespace", "status"]),
            models.Index(fields=["namespace", "match_key"]),
        ]
        constraints = [
            models.UniqueConstraint(fields=["namespace", "key"], condition=~models.Q(key=""), name="query_own_id"),
            # Queries with ids of their own may share a question and differ in their checks.
            models.UniqueConstraint(fields=["namespace", "match_key"], condition=models.Q(key=""), name="query_once"),
            models.CheckConstraint(condition=models.Q(status__in=[s.value for s in Status]), name="query_status"),
        ]

    def __str__(self) -> str:
        return one_line(self.text, 100)

    @property
    def spec(self) -> QuerySpec:
        return QuerySpec.model_validate(self.content)

    @property
    def full_question(self) -> str:
        return self.spec.full_question if "history" in self.content else self.text

    @property
    def is_promotion_candidate(self) -> bool:
        return self.status == Status.TRIAL and self.streak >= PASSES_TO_PROMOTE


class Revision(Owned):
    """Never changed. A run points at these, which is its snapshot of the queries."""

    query = models.ForeignKey(Query, on_delete=models.CASCADE, related_name="revisions", db_index=False)
    version = models.PositiveIntegerField()
    content = models.JSONField()
    fingerprint = models.CharField(max_length=32)
    actor = models.CharField(max_length=200)
    note = models.TextField(blank=True)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["-version"]
        constraints = [models.UniqueConstraint(fields=["query", "version"], name="revision_once")]

    def __str__(self) -> str:
        return f"Version {self.version}"

    @classmethod
    def current(cls) -> models.QuerySet["Revision"]:
        return cls.objects.filter(version=models.F("query__version"))

    @property
    def spec(self) -> QuerySpec:
        return QuerySpec.model_validate(self.content)

    @property
    def title(self) -> str:
        return title_of(self.content["query"], self.content.get("history"))


class Upload(Owned):
    """A file of queries that has been previewed, and not yet imported."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    actor = models.CharField(max_length=200)
    filename = models.TextField()
    data = models.BinaryField()
    # A `Preview`, if a worker has made one.
    preview = models.JSONField(null=True)
    status = models.CharField(max_length=20, choices=choices(Status))
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.filename
