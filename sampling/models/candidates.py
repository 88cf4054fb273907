"""Where a generated query came from."""

from django.db import models

from evals.models import Query
from knowledge.models import Chunk, Document
from tenants.models import Owned


class Origin(models.TextChoices):
    DOCUMENT = "document"
    FEEDBACK = "feedback"
    TEMPLATE = "template"


class Candidate(Owned):
    """It stays beside its query whatever that one's status. Made by `sampling.candidates.propose`."""

    query = models.OneToOneField(Query, on_delete=models.CASCADE, related_name="candidate")
    origin = models.CharField(max_length=20, choices=Origin)
    # Of the question as it was generated, so that rewording the query doesn't bring the first wording back.
    match_key = models.CharField(max_length=32, editable=False)

    # The source passage as it was, if there is one.
    document = models.ForeignKey(Document, null=True, blank=True, on_delete=models.SET_NULL, related_name="+")
    chunk_id = models.CharField(max_length=250, blank=True)
    chunk_digest = models.CharField(max_length=64, blank=True)
    title = models.TextField(blank=True)
    text = models.TextField(blank=True)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["namespace", "match_key"], name="candidate_once")]

    def __str__(self) -> str:
        return str(self.query)

    def drop_source(self) -> None:
        """The caller saves."""
        self.document = None
        self.chunk_id = self.chunk_digest = self.title = self.text = ""

    def cite(self, chunk: Chunk) -> None:
        """Take this chunk as the source passage. The caller saves."""
        self.document_id, self.chunk_id, self.chunk_digest = chunk.document_id, chunk.chunk_id, chunk.digest
        self.title, self.text = chunk.title, chunk.text
