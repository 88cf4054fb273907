"""Technicians' ratings, and the questions that their thumbs-down brought."""

from django.db import models
from django.utils import timezone
from pgvector.django import VectorField

from evals.models import Query
from tenants.leases import Leased
from tenants.models import Owned
from tenants.text import one_line


class Feedback(Owned):
    """Its texts are masked. Of a thumbs-up, only the fact is kept."""

    # A digest of the sender's id, which may itself hold an address.
    key = models.CharField(max_length=32, editable=False)
    # Set for a thumbs-down: the query that asks this very question, even if that has been grouped with another.
    query = models.ForeignKey(Query, null=True, on_delete=models.CASCADE, related_name="feedback")
    question = models.TextField(blank=True)
    rejected_answer = models.TextField(blank=True)
    comment = models.TextField(blank=True)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name_plural = "feedback"
        ordering = ["-id"]
        constraints = [models.UniqueConstraint(fields=["namespace", "key"], name="feedback_once")]

    def __str__(self) -> str:
        return one_line(self.question, 100) or "Thumbs-up"


class Complaint(Leased):
    """Beside each query that feedback made: the work of grouping it and suggesting facts, and what came of that."""

    query = models.OneToOneField(Query, on_delete=models.CASCADE, related_name="complaint")
    # As it was reported, which is how the next technician is likely to word it too.
    question = models.TextField()
    vector = VectorField(null=True)
    # The model and dimensions of the vector. Only vectors of one space are compared.
    space = models.CharField(max_length=250, blank=True)
    # It counts only while the query stays retired.
    grouped_with = models.ForeignKey(Query, null=True, on_delete=models.SET_NULL, related_name="+")

    # Each is stated by the passage that the query's candidate cites.
    suggestions = models.JSONField(default=list)
    # The search index's stamp when they were made, so that they are made again when the documents change.
    stamp = models.UUIDField(null=True)

    def __str__(self) -> str:
        return one_line(self.question, 100)
