"""The work of drawing queries from a document, and how it went."""

from django.db import models
from django.utils import timezone

from knowledge.models import DocumentRevision
from tenants.leases import Leased


class Sample(Leased):
    """A revision is sampled once. A person may ask for any of its sections as often as they like."""

    PAUSES_S = (10, 60)

    revision = models.ForeignKey(DocumentRevision, on_delete=models.CASCADE, related_name="+")
    # A chunk's title, which may be empty. None stands for all that is new.
    section = models.TextField(null=True)
    requested_at = models.DateTimeField(default=timezone.now)
    summary = models.TextField(blank=True)

    class Meta(Leased.Meta):
        ordering = ["-id"]
        constraints = [
            models.UniqueConstraint(fields=["revision"], condition=models.Q(section=None), name="revision_sampled_once")
        ]

    def __str__(self) -> str:
        return self.section or self.revision.title
