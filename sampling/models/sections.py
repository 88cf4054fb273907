"""The table of coverage."""

from django.contrib.postgres.fields import ArrayField
from django.db import models

from knowledge.models import Document
from tenants.models import Owned


class Section(Owned):
    """The chunks of a document that have one title, and the queries that test them, as last measured."""

    class State(models.TextChoices):
        UNTESTED = "untested"
        PENDING = "pending"
        TESTED = "tested"

    document = models.ForeignKey(Document, on_delete=models.CASCADE, related_name="+")
    title = models.TextField(blank=True)
    position = models.PositiveIntegerField()
    state = models.CharField(max_length=20, choices=State, default=State.UNTESTED)
    query_count = models.PositiveIntegerField(default=0)
    # Only the first few.
    query_ids = ArrayField(models.UUIDField(), default=list)
    # A digest of the documents and queries that were measured.
    stamp = models.CharField(max_length=100)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.title
