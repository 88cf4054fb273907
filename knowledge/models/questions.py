"""Which chunks have had their questions written, and requests to write more."""

from django.db import models
from django.utils import timezone

from tenants.leases import Leased
from tenants.models import Owned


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
