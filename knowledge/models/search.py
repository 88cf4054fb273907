"""What search keeps: the chunks' vectors, hypothetical questions, and each version of the tuning."""

import uuid

from django.db import models
from django.utils import timezone
from pgvector.django import VectorField

from jobs.leases import Leased
from tenants.models import Owned


class SearchIndex(Owned):
    """The one model that made all of a namespace's vectors."""

    model = models.CharField(max_length=200)
    dimensions = models.PositiveIntegerField()
    # A change sets a new stamp, which tells a `Searcher` that the scores it has kept are stale.
    vectors_stamp = models.UUIDField(default=uuid.uuid4)
    questions_stamp = models.UUIDField(default=uuid.uuid4)

    class Meta:
        verbose_name = verbose_name_plural = "search"
        constraints = [models.UniqueConstraint(fields=["namespace"], name="search_index_once")]

    def __str__(self) -> str:
        return f"{self.model} ({self.dimensions} dimensions)"


class Embedding(Owned):
    """The vector of one piece of a chunk. It is kept by the chunk's digest, so revisions share it."""

    digest = models.CharField(max_length=64)
    piece = models.PositiveIntegerField()
    vector = VectorField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["namespace", "digest", "piece"], name="embedding_once")]

    def __str__(self) -> str:
        return f"{self.digest[:12]}, piece {self.piece}"


class Question(Owned):
    """A question that a chunk answers. It is in search whenever a chunk of that id and content is."""

    class Origin(models.TextChoices):
        GENERATED = "generated"
        FIX = "fix"

    chunk_id = models.CharField("chunk", max_length=250)
    chunk_digest = models.CharField(max_length=64)
    number = models.PositiveIntegerField()
    text = models.TextField()
    vector = VectorField()
    origin = models.CharField(max_length=20, choices=Origin, default=Origin.GENERATED)

    class Meta:
        ordering = ["chunk_id", "number"]
        constraints = [
            models.UniqueConstraint(fields=["namespace", "chunk_id", "chunk_digest", "number"], name="question_once")
        ]

    def __str__(self) -> str:
        return self.text

    @property
    def question_id(self) -> str:
        return f"{self.chunk_id}_q{self.number}"


class TuningVersion(Owned):
    """The whole tuning as it stood after one change. The highest number is in force."""

    number = models.PositiveIntegerField("version")
    content = models.JSONField()
    reason = models.TextField(blank=True)
    created_by = models.CharField("by", max_length=200)
    created_at = models.DateTimeField("saved", default=timezone.now)

    class Meta:
        verbose_name = verbose_name_plural = "tuning"
        ordering = ["-number"]
        constraints = [models.UniqueConstraint(fields=["namespace", "number"], name="tuning_version_once")]

    def __str__(self) -> str:
        return f"Tuning, version {self.number}"


class DraftedChunk(Owned):
    """The model was asked about this chunk, whether or not a question was kept. It is how a stopped run resumes."""

    chunk_id = models.CharField(max_length=250)
    chunk_digest = models.CharField(max_length=64)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["namespace", "chunk_id", "chunk_digest"], name="drafted_once")]

    def __str__(self) -> str:
        return self.chunk_id


class QuestionRequest(Leased):
    PAUSES_S = (10, 60)

    doc_id = models.CharField("document id", max_length=200, blank=True, help_text="Empty for all documents.")
    requested_by = models.CharField(max_length=200)
    requested_at = models.DateTimeField(default=timezone.now)

    class Meta(Leased.Meta):
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.doc_id or "All documents"
