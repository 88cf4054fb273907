"""A document, its revisions and their chunks, and uploads that wait for a worker."""

import hashlib
from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Coalesce
from django.utils import timezone

from jobs.leases import Leased
from tenants.compiled import Compiled
from tenants.models import Owned

# Raise it when a change to the readers is worth reading stored files again. 0.1.0's readers are version 1.
READER_VERSION = 2


class Document(Owned):
    doc_id = models.CharField("id", max_length=200)
    title = models.TextField()
    # The revision that search sees. With none, the document has been removed from search.
    current = models.OneToOneField("DocumentRevision", null=True, on_delete=models.SET_NULL, related_name="+")
    changed_at = models.DateTimeField("changed", default=timezone.now)
    # The document that this may be a new edition of, until a person decides. With no `current`, this one is held.
    similar_to = models.ForeignKey("self", null=True, on_delete=models.SET_NULL, related_name="+")
    similarity = models.FloatField(default=0)
    # The document that it became a revision of. Files with this one's id go there.
    merged_into = models.ForeignKey("self", null=True, on_delete=models.SET_NULL, related_name="+")

    class Meta:
        ordering = ["doc_id"]
        constraints = [models.UniqueConstraint(fields=["namespace", "doc_id"], name="document_id_once")]

    def __str__(self) -> str:
        return self.title

    @property
    def is_held(self) -> bool:
        return bool(self.similar_to_id and not self.current_id)


class SourceFile(Owned):
    """A stored file, which revisions and uploads share. Its bytes are in its parts."""

    digest = models.CharField(max_length=64)
    size = models.PositiveBigIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["namespace", "digest"], name="source_file_once")]

    def __str__(self) -> str:
        return self.digest


class FilePart(Owned):
    source = models.ForeignKey(SourceFile, on_delete=models.CASCADE, related_name="parts", db_index=False)
    position = models.PositiveIntegerField()
    data = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["source", "position"], name="file_part_once")]

    def __str__(self) -> str:
        return f"Part {self.position}"


class DocumentRevision(Owned):
    """One file with one set of chunk settings. Neither it nor its chunks' content ever changes."""

    document = models.ForeignKey(Document, on_delete=models.CASCADE, related_name="revisions")
    number = models.PositiveIntegerField()
    title = models.TextField()
    filename = models.TextField()
    # Of the file's bytes: a revision that was only cut again has the digest of the one before it.
    digest = models.CharField(max_length=64)
    source = models.ForeignKey(SourceFile, on_delete=models.RESTRICT, related_name="+")
    # What the reader made of the file, before it was cut into chunks. 0.1.0 did not keep that.
    content = models.ForeignKey(SourceFile, null=True, on_delete=models.RESTRICT, related_name="+")
    reader_version = models.PositiveSmallIntegerField(default=READER_VERSION)
    fingerprint = ArrayField(models.BigIntegerField(), null=True)
    chunk_settings = models.JSONField(default=dict)
    notes = models.JSONField(default=list, help_text="What could not be read.")
    created_by = models.CharField(max_length=200)
    created_at = models.DateTimeField("created", default=timezone.now)

    class Meta:
        ordering = ["document_id", "-number"]
        constraints = [models.UniqueConstraint(fields=["document", "number"], name="document_revision_once")]

    def __str__(self) -> str:
        return f"{self.title}, revision {self.number}"

    @property
    def is_prechunked(self) -> bool:
        return self.filename.lower().endswith(".jsonl")

    @property
    def has_old_reading(self) -> bool:
        return self.reader_version < READER_VERSION and not self.is_prechunked


class Chunk(Owned):
    """Each revision has rows of its own. Where the content is the same, so are `chunk_id` and `digest`."""

    document = models.ForeignKey(Document, on_delete=models.CASCADE, related_name="chunks")
    revision = models.ForeignKey(DocumentRevision, on_delete=models.CASCADE, related_name="chunks")
    chunk_id = models.CharField("id", max_length=250)
    position = models.PositiveIntegerField()
    title = models.TextField(blank=True, help_text="The headings above it, joined by “ > ”.")
    page = models.PositiveIntegerField(null=True, blank=True)
    text = models.TextField()
    digest = models.CharField(max_length=64)
    from_ocr = models.BooleanField("read by OCR", default=False, db_default=False)
    is_current = models.BooleanField("in search", default=False)

    class Meta:
        ordering = ["revision_id", "position"]
        indexes = [models.Index(fields=["namespace", "digest"], name="chunk_content")]
        constraints = [
            models.UniqueConstraint(fields=["revision", "position"], name="chunk_position_once"),
            models.UniqueConstraint(
                fields=["namespace", "chunk_id"], condition=models.Q(is_current=True), name="current_chunk_id_once"
            ),
        ]

    def __str__(self) -> str:
        return self.chunk_id

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.digest = self.digest_of(self.title, self.text)
        super().save(*args, **kwargs)

    @staticmethod
    def digest_of(title: str, text: str) -> str:
        return hashlib.sha256(f"{title}\0{text}".encode()).hexdigest()


class Upload(Leased):
    """A file that came through the admin or the API. If it is refused or cancelled, its bytes are deleted."""

    PAUSES_S = (10, 60)

    doc_id = models.CharField("document id", max_length=200)
    filename = models.TextField("file")
    is_id_given = models.BooleanField(default=False)
    source = models.ForeignKey(SourceFile, null=True, on_delete=models.SET_NULL, related_name="+")
    # Set once the file is read.
    content = models.ForeignKey(SourceFile, null=True, on_delete=models.SET_NULL, related_name="+")
    # The revision whose file this reads again, if it is no new file.
    replaces = models.ForeignKey(DocumentRevision, null=True, on_delete=models.CASCADE, related_name="+")
    is_cancelled = models.BooleanField(default=False)
    pages_read = models.PositiveIntegerField(default=0)
    pages = models.PositiveIntegerField(default=0)
    uploaded_by = models.CharField(max_length=200)
    uploaded_at = models.DateTimeField("uploaded", default=timezone.now)
    embedded = models.PositiveIntegerField(default=0)
    to_embed = models.PositiveIntegerField(default=0)
    revision = models.ForeignKey(DocumentRevision, null=True, on_delete=models.SET_NULL, related_name="+")
    summary = models.TextField(blank=True)

    class Meta(Leased.Meta):
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.filename

    @property
    def stage(self) -> str:
        if self.state != self.State.WAITING:
            return "cancelled" if self.is_cancelled else self.state
        if not self.lease:
            return "queued"
        return "embedding" if self.content_id else "reading"


def has_old_editions() -> bool:
    return bool(_an_old_edition())


@Compiled
def _an_old_edition() -> models.QuerySet[DocumentRevision, Any]:
    current = Coalesce("document__current", 0, output_field=models.BigIntegerField())
    return DocumentRevision.objects.exclude(pk=current).order_by().values_list("id")[:1]
