"""Diagnostic templates, their versions, technicians' sessions with them, and their extraction from documents."""

from functools import cached_property
from typing import Self

from django.db import models
from django.db.models.functions import Upper
from django.utils import timezone

from jobs.leases import Leased
from knowledge.models.documents import Chunk, DocumentRevision
from knowledge.troubleshooting.tree import MAX_NAME_CHARS, Tree
from tenants.models import Owned


class DiagnosticTemplate(Owned):
    class Status(models.TextChoices):
        DRAFT = "draft"
        APPROVED = "approved"
        RETIRED = "retired"

    AWAITS = {
        "approval": models.Q(status="draft") | models.Q(proposed__isnull=False),
        "review": models.Q(flagged_at__isnull=False),
    }

    name = models.CharField(max_length=MAX_NAME_CHARS)
    status = models.CharField(max_length=20, choices=Status, default=Status.DRAFT)
    # Null only inside the transaction that creates the template.
    current = models.OneToOneField("TemplateVersion", null=True, on_delete=models.SET_NULL, related_name="+")
    # A later version that waits for a person while `current` stays in use.
    proposed = models.OneToOneField("TemplateVersion", null=True, on_delete=models.SET_NULL, related_name="+")
    changed_at = models.DateTimeField("changed", default=timezone.now)

    # Running totals over all versions, so that ranking costs the same however many sessions there were.
    usage_count = models.PositiveIntegerField(default=0)
    confirmed = models.PositiveIntegerField(default=0)
    wrong = models.PositiveIntegerField(default=0)
    abandoned = models.PositiveIntegerField(default=0)
    timed = models.PositiveIntegerField(default=0, help_text="Confirmed sessions whose length is known.")
    timed_seconds = models.FloatField(default=0)
    watch = models.JSONField(default=dict, help_text="The state of the test for a decline.")
    flagged_at = models.DateTimeField(null=True)
    flag_reason = models.TextField(blank=True)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint("namespace", Upper("name"), name="template_name_once")]

    def __str__(self) -> str:
        return self.name

    @classmethod
    def with_versions(cls) -> models.QuerySet[Self]:
        return cls.objects.select_related("current", "proposed")

    @classmethod
    def approved(cls) -> models.QuerySet[Self]:
        return cls.objects.select_related("current").filter(status=cls.Status.APPROVED)

    @property
    def version(self) -> "TemplateVersion":
        assert self.current
        return self.current

    @property
    def latest(self) -> "TemplateVersion":
        return self.proposed or self.version

    @property
    def tree(self) -> Tree:
        return self.version.tree

    @property
    def awaits_approval(self) -> bool:
        return self.status == self.Status.DRAFT or self.proposed_id is not None

    @property
    def completions(self) -> int:
        return self.confirmed + self.wrong

    @property
    def success_rate(self) -> float | None:
        return self.confirmed / self.completions if self.completions else None

    @property
    def average_resolution_s(self) -> float | None:
        return self.timed_seconds / self.timed if self.timed else None


class TemplateVersion(Owned):
    """Never changed once written."""

    template = models.ForeignKey(DiagnosticTemplate, on_delete=models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField()
    content = models.JSONField()
    chunk = models.ForeignKey(Chunk, null=True, on_delete=models.SET_NULL, related_name="+")
    origin = models.TextField()
    created_by = models.CharField(max_length=200)
    created_at = models.DateTimeField("created", default=timezone.now)

    class Meta:
        ordering = ["template_id", "-number"]
        constraints = [models.UniqueConstraint(fields=["template", "number"], name="template_version_once")]

    def __str__(self) -> str:
        return f"{self.content['name']}, version {self.number}"

    @cached_property
    def tree(self) -> Tree:
        return Tree.model_validate(self.content)


class DiagnosticSession(Owned):
    class Outcome(models.TextChoices):
        CONFIRMED = "confirmed"
        WRONG = "wrong"
        ABANDONED = "abandoned"

    session_id = models.CharField("id", max_length=200)
    template = models.ForeignKey(DiagnosticTemplate, on_delete=models.CASCADE, related_name="sessions")
    version = models.ForeignKey(TemplateVersion, on_delete=models.CASCADE, related_name="+")
    symptom = models.TextField(blank=True)
    steps = models.JSONField(default=list)
    outcome = models.CharField(max_length=20, choices=Outcome, blank=True)
    cause = models.TextField(blank=True)
    # Null if the session was first heard of at its end.
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-id"]
        indexes = [models.Index(fields=["template", "ended_at"], name="diagnostic_session_end")]
        constraints = [models.UniqueConstraint(fields=["namespace", "session_id"], name="diagnostic_session_once")]

    def __str__(self) -> str:
        return self.session_id


class Extraction(Leased):
    """A search for templates in one revision of a document."""

    PAUSES_S = (10, 60, 300)

    revision = models.OneToOneField(DocumentRevision, on_delete=models.CASCADE, related_name="extraction")

    def __str__(self) -> str:
        return str(self.revision)


class ReadChunk(Owned):
    """The model has looked for a template in this content. Asked again, it would word the same one differently."""

    digest = models.CharField(max_length=64)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["namespace", "digest"], name="chunk_read_once")]

    def __str__(self) -> str:
        return self.digest
