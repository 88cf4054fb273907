"""The evidence gate's tables. They hold held-out cases, so `lint-imports` keeps the other apps from importing them."""

from uuid import uuid4

from django.contrib.postgres.fields import ArrayField
from django.core.validators import MinValueValidator
from django.db import models
from django.utils import timezone

from evidence.cases import MAX_ID_CHARS, Case
from jobs.leases import Leased
from tenants.models import Owned


class Side(models.TextChoices):
    BASELINE = "baseline"
    CANDIDATE = "candidate"


class Suite(Owned):
    name = models.CharField(max_length=200)
    description = models.TextField(blank=True)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["namespace", "name"], name="suite_name")]

    def __str__(self) -> str:
        return self.name


class EvidenceCase(Owned):
    suite = models.ForeignKey(Suite, on_delete=models.CASCADE, related_name="cases")
    key = models.CharField("case", max_length=MAX_ID_CHARS)
    content = models.JSONField()
    held_out = models.BooleanField(default=False)
    retired = models.BooleanField(default=False)

    class Meta:
        verbose_name = "case"
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["suite", "key"], name="evidence_case_key")]

    def __str__(self) -> str:
        return self.key

    @property
    def spec(self) -> Case:
        return Case.model_validate(self.content)


class HeldOutUse(Owned):
    suite = models.ForeignKey(Suite, on_delete=models.CASCADE, related_name="held_out_uses")
    at = models.DateTimeField(default=timezone.now)
    actor = models.CharField("by", max_length=200)
    purpose = models.CharField(max_length=200)
    keys = ArrayField(models.CharField(max_length=MAX_ID_CHARS))

    class Meta:
        verbose_name = "use of held-out cases"
        verbose_name_plural = "uses of held-out cases"
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.purpose


class Comparison(Leased):
    suite = models.ForeignKey(Suite, on_delete=models.CASCADE, related_name="comparisons")
    held_out = models.BooleanField()
    uploaded = models.BooleanField(default=False)
    # A `comparisons.Plan`: the two sides and the conditions.
    plan = models.JSONField()
    # By case, the message that both sides are sent. Later edits of a case leave it alone.
    inputs = models.JSONField()
    # Kept for lists. Blank until the trials have ended.
    gate = models.CharField(max_length=20, blank=True)
    started_by = models.CharField(max_length=200)
    created_at = models.DateTimeField("started", default=timezone.now)

    class Meta(Leased.Meta):
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"Comparison {self.pk}"

    def cases(self) -> models.QuerySet[EvidenceCase]:
        return EvidenceCase.objects.filter(suite=self.suite_id, key__in=list(self.inputs))


class Draft(Owned):
    """One output for one case, however many trials gave it. Nothing in the row tells which side did."""

    # Random, because it appears in the review page's address and orders the queue.
    id = models.UUIDField(primary_key=True, default=uuid4)
    case = models.ForeignKey(EvidenceCase, on_delete=models.CASCADE, related_name="drafts")
    # JSON as text, here and in `Trial.response`: jsonb can't hold all that a model may write.
    content = models.TextField()
    content_sha256 = models.CharField(max_length=64)
    # These three are updated when the case is edited.
    is_sound = models.BooleanField()
    sha256 = models.CharField(max_length=64)
    criteria_sha256 = models.CharField(max_length=64)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["case", "content_sha256"], name="draft_once")]

    def __str__(self) -> str:
        return f"Draft {self.pk.hex[:6]}"


class Trial(Owned):
    """One request. A retry is another row, and the failed one stays."""

    comparison = models.ForeignKey(Comparison, on_delete=models.CASCADE, related_name="trials")
    side = models.CharField(max_length=20, choices=Side)
    key = models.CharField(max_length=MAX_ID_CHARS)
    repeat = models.PositiveSmallIntegerField()
    retry_asked_by = models.CharField(max_length=200, blank=True)
    was_retried = models.BooleanField(default=False)
    sent_at = models.DateTimeField(null=True)
    is_done = models.BooleanField(default=False)
    response = models.TextField(default="null")
    error = models.TextField(blank=True)
    model = models.CharField(max_length=200, blank=True)
    latency_ms = models.PositiveIntegerField(null=True)
    prompt_tokens = models.PositiveIntegerField(null=True)
    completion_tokens = models.PositiveIntegerField(null=True)
    cached_tokens = models.PositiveIntegerField(null=True)
    draft = models.ForeignKey(Draft, null=True, on_delete=models.SET_NULL, related_name="+")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.key}, {self.side}, repeat {self.repeat}"


class DraftReview(Owned):
    """Never edited. The latest review that has a draft's two digests is the one that counts."""

    draft = models.ForeignKey(Draft, on_delete=models.CASCADE, related_name="+")
    sha256 = models.CharField(max_length=64, db_index=True)
    criteria_sha256 = models.CharField(max_length=64)
    verdict = models.CharField(max_length=20)
    reason = models.TextField()
    reviewer = models.CharField(max_length=200)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"{self.verdict} by {self.reviewer}"


class ModelPrice(Owned):
    model = models.CharField(
        max_length=200, help_text="The id that the provider reports, or the name that you ask for."
    )
    currency = models.CharField(max_length=10, default="USD")
    input = models.DecimalField(
        "a million input tokens", max_digits=16, decimal_places=4, validators=[MinValueValidator(0)]
    )
    cached_input = models.DecimalField(
        "a million cached input tokens",
        max_digits=16,
        decimal_places=4,
        validators=[MinValueValidator(0)],
        null=True,
        blank=True,
        help_text="Empty if they cost the same as other input.",
    )
    output = models.DecimalField(
        "a million output tokens", max_digits=16, decimal_places=4, validators=[MinValueValidator(0)]
    )

    class Meta:
        ordering = ["model"]
        constraints = [models.UniqueConstraint(fields=["namespace", "model"], name="model_price_once")]

    def __str__(self) -> str:
        return self.model
