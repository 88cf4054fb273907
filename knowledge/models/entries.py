"""The tables that search reads. All are derived from the chunks in search, their vectors and their questions."""

from django.contrib.postgres.fields import ArrayField
from django.db import models

from core.database import BitsField
from knowledge.models.documents import Chunk, Document, DocumentRevision
from tenants.models import Namespace, Owned


class Segment(Owned):
    """One document's part of the index. It is replaced whole when another revision comes into search."""

    document = models.OneToOneField(Document, on_delete=models.CASCADE, related_name="+")
    revision = models.OneToOneField(DocumentRevision, on_delete=models.CASCADE, related_name="+")
    version = models.PositiveIntegerField(help_text="Of the rules that made its terms.")
    chunks = models.PositiveIntegerField()
    length = models.PositiveBigIntegerField(help_text="The number of terms in its chunks' texts.")
    languages = ArrayField(models.TextField())

    def __str__(self) -> str:
        return f"Index of revision {self.revision_id}"


class SegmentRow(Owned):
    # A large manual has some 100,000 of these rows, and checking both keys of each would double the time to store it.
    namespace = models.ForeignKey(
        Namespace, on_delete=models.CASCADE, editable=False, related_name="+", db_index=False, db_constraint=False
    )
    segment = models.ForeignKey(Segment, on_delete=models.CASCADE, related_name="+", db_constraint=False)

    class Meta:
        abstract = True


class Entry(SegmentRow):
    """All that is needed to score one chunk."""

    chunk = models.OneToOneField(Chunk, primary_key=True, on_delete=models.CASCADE, related_name="+")
    position = models.PositiveIntegerField()
    lot = models.IntegerField(help_text="A hash of the chunk. The lowest lots are the namespace's fixed sample.")
    lengths = ArrayField(models.IntegerField(), help_text="The number of terms in its heading, text and questions.")
    pieces = ArrayField(models.BigIntegerField(), help_text="The ids of its embeddings.")
    questions = ArrayField(models.BigIntegerField())
    terms = models.JSONField(help_text="For each term, its three counts in one number.")

    class Meta:
        verbose_name_plural = "entries"
        indexes = [models.Index(fields=["namespace", "lot", "chunk"], name="entry_sample")]

    def __str__(self) -> str:
        return f"Entry of chunk {self.chunk_id}"


class Posting(SegmentRow):
    """The chunks that hold a term, among a thousand of one document, each with how often it does and its length."""

    key = models.TextField(db_collation="C")
    size = models.PositiveIntegerField()
    chunks = ArrayField(models.BigIntegerField())
    counts = ArrayField(models.IntegerField())
    lengths = ArrayField(models.IntegerField())

    class Meta:
        indexes = [models.Index(fields=["namespace", "key"], include=["segment", "size"], name="posting_key")]

    def __str__(self) -> str:
        return self.key


class Sketch(SegmentRow):
    """A vector cut down to the sign of each dimension. These rows are small enough to scan them all."""

    chunk = models.BigIntegerField()
    bits = BitsField()

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return f"Sketch of chunk {self.chunk}"


class PieceSketch(Sketch):
    class Meta:
        indexes = [models.Index(fields=["namespace"], name="piece_sketch_namespace")]


class QuestionSketch(Sketch):
    """Of the sum of a few of a chunk's generated questions, or of one that a fix added."""

    class Meta:
        indexes = [models.Index(fields=["namespace"], name="question_sketch_namespace")]
