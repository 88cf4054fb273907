"""A document, its revisions and their chunks, and uploads that wait for a worker."""

import hashlib
from typing import Any

from django.db import models
from django.utils import timezone

from jobs.leases import Leased
from tenants.models import Owned


class Document(Owned):
    doc_id = models.CharField("id", max_length=200)
    title = models.TextField()
    # The revision that search sees. With none, the document has been removed from search.
    current = models.OneToOneField("DocumentRevision", null=True, on_delete=models.SET_NULL, related_name="+")
    changed_at = models.DateTimeField("changed", default=timezone.now)

    class Meta:
        ordering = ["doc_id"]
        constraints = [models.UniqueConstraint(fields=["namespace", "doc_id"], name="document_id_once")]

    def __str__(self) -> str:
        return self.title


class SourceFile(Owned):
    """A file's bytes, apart from the revisions that share them, so that no list of revisions loads them."""

    digest = models.CharField(max_length=64)
    data = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["namespace", "digest"], name="source_file_once")]

    def __str__(self) -> str:
        return self.digest


class DocumentRevision(Owned):
    """One file with one set of chunk settings. Neither it nor its chunks' content ever changes."""

    document = models.ForeignKey(Document, on_delete=models.CASCADE, related_name="revisions")
    number = models.PositiveIntegerField()
    title = models.TextField()
    filename = models.TextField()
    # Of the file's bytes: a revision that was only cut again has the digest of the one before it.
    digest = models.CharField(max_length=64)
    source = models.ForeignKey(SourceFile, on_delete=models.RESTRICT, related_name="+")
    chunk_settings = models.JSONField(default=dict)
    notes = models.JSONField(default=list, help_text="What could not be read.")
    created_by = models.CharField(max_length=200)
    created_at = models.DateTimeField("created", default=timezone.now)

    class Meta:
        ordering = ["document_id", "-number"]
        constraints = [models.UniqueConstraint(fields=["document", "number"], name="document_revision_once")]

    def __str__(self) -> str:
        return f"{self.title}, revision {self.number}"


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
    """A file that came through the admin or the API. Its bytes are deleted once a worker has finished with it."""

    PAUSES_S = (10, 60)

    doc_id = models.CharField("document id", max_length=200)
    filename = models.TextField("file")
    data = models.BinaryField()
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
