"""The tables of candidates, feedback, document samples and stale facts."""

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from core.text import one_line
from evals.domain.spec import Status, as_line, title_of
from evals.models import Query
from jobs.leases import Leased
from knowledge.models import Chunk, DiagnosticTemplate, Document, DocumentRevision, TemplateVersion
from tenants.models import Owned


class Origin(models.TextChoices):
    DOCUMENT = "document"
    FEEDBACK = "feedback"
    TEMPLATE = "template"
    TRAFFIC = "traffic"


class Candidate(Owned):
    """Where a generated query came from. `candidates.propose` makes it, and it stays whatever the query's status."""

    query = models.OneToOneField(Query, on_delete=models.CASCADE, related_name="candidate")
    origin = models.CharField(max_length=20, choices=Origin)
    # The key of the question as generated, so that it isn't proposed again after a person rewords it.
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


class Feedback(Owned):
    """A technician's rating. Its texts are masked, and a thumbs-up keeps none."""

    # A digest of the sender's id, which may itself hold an address.
    key = models.CharField(max_length=32, editable=False)
    # Set for a thumbs-down: the query that asks this very question, even if that has been grouped with another.
    query = models.ForeignKey(Query, null=True, on_delete=models.CASCADE, related_name="feedback")
    question = models.TextField(blank=True)
    rejected_answer = models.TextField(blank=True)
    comment = models.TextField(blank=True)
    history = models.JSONField(default=list, blank=True)
    tags = ArrayField(models.CharField(max_length=200), default=list, blank=True)
    trace_id = models.TextField(blank=True, default="")
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name_plural = "feedback"
        ordering = ["-id"]
        constraints = [models.UniqueConstraint(fields=["namespace", "key"], name="feedback_once")]

    def __str__(self) -> str:
        return one_line(title_of(self.question, self.history), 100) or "Thumbs-up"


class Complaint(Leased):
    """For a query made from feedback or traffic: the work of grouping it and suggesting facts, and the results."""

    query = models.OneToOneField(Query, on_delete=models.CASCADE, related_name="complaint")
    # As it was reported, which is how the next technician is likely to word it too.
    question = models.TextField()
    # The embedding model by which it was compared with other queries. Blank until then.
    space = models.CharField(max_length=250, blank=True)
    # It counts only while the query stays retired.
    grouped_with = models.ForeignKey(Query, null=True, on_delete=models.SET_NULL, related_name="+")

    # Each is stated by the passage that the query's candidate cites.
    suggestions = models.JSONField(default=list)
    # The manuals' stamp when they were made, so that they are made again when the documents change.
    stamp = models.UUIDField(null=True)

    def __str__(self) -> str:
        return one_line(self.question, 100)


class Sample(Leased):
    """The work of drafting queries from a document. A revision is sampled once; a section, as often as asked."""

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


class SampledTemplate(Owned):
    """The version of a diagnostic template that its queries were made from."""

    template = models.OneToOneField(DiagnosticTemplate, on_delete=models.CASCADE, related_name="sampled")
    version = models.ForeignKey(TemplateVersion, on_delete=models.CASCADE, related_name="+")

    def __str__(self) -> str:
        return str(self.version)


class StaleFact(Owned):
    """A fact that a query expects, that a manual used to state, and that no manual states now."""

    query = models.ForeignKey(Query, on_delete=models.CASCADE, related_name="+")
    # The part of the query's content that holds the fact: {"expected_facts": ["27 Nm"]}.
    expects = models.JSONField()
    old = models.ForeignKey(Chunk, on_delete=models.CASCADE, related_name="+")
    # What took the old passage's place, if anything did.
    new = models.ForeignKey(Chunk, null=True, on_delete=models.SET_NULL, related_name="+")
    new_fact = models.TextField(blank=True, help_text="The fact with the manual's new value, where that is plain.")
    found_at = models.DateTimeField(default=timezone.now)
    dismissed_by = models.CharField(max_length=200, blank=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return str(self.query)

    @classmethod
    def open(cls) -> models.QuerySet["StaleFact"]:
        """Those not yet settled. Editing the query or restoring the passage closes one at once, without a worker."""
        is_back = models.Exists(Chunk.objects.filter(is_current=True, digest=models.OuterRef("old__digest")))
        still_expected = cls.objects.filter(~is_back, dismissed_by="", query__content__contains=models.F("expects"))
        return still_expected.exclude(query__status=Status.RETIRED)

    @property
    def fact(self) -> str:
        [[fact]] = self.expects.values()
        return as_line(fact)


class StaleCheck(Owned):
    """Digests of the namespace's documents and queries, as they were when they were last compared."""

    documents = models.CharField(max_length=100)
    queries = models.CharField(max_length=100)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["namespace"], name="stale_check_once")]

    def __str__(self) -> str:
        return self.documents


class Inbox(Query):
    """A proxy, like `Promotion`, because the admin gives each model only one page."""

    class Meta:
        proxy = True
        verbose_name = verbose_name_plural = "inbox"


class Promotion(Query):
    class Meta:
        proxy = True
        verbose_name = verbose_name_plural = "promotion"
