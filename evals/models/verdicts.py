"""Stored verdicts on answers: the judge's, the entailment model's and people's."""

from collections.abc import Collection
from uuid import UUID

from django.db import models
from django.utils import timezone

from core.database import among
from evals.domain.attempts import Reviewed
from tenants.models import Owned


class Judgement(Owned):
    """The judge's verdict, kept so that it is paid for once."""

    # Of the model, the prompt's version, the question, the answer and what was expected.
    digest = models.CharField(max_length=32)
    verdict = models.JSONField()
    model = models.CharField(max_length=200)
    prompt_version = models.PositiveIntegerField()
    tokens = models.PositiveBigIntegerField()
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["namespace", "digest"], name="judged_once")]

    def __str__(self) -> str:
        return f"Judgement {self.digest}"


class Entailments(Owned):
    """All that the entailment model has said of one answer."""

    # Of the model and the answer.
    digest = models.CharField(max_length=32)
    # The chances of entailment and of contradiction, by a digest of the premise and the hypothesis.
    scores = models.JSONField()
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name_plural = "entailments"
        constraints = [models.UniqueConstraint(fields=["namespace", "digest"], name="entailments_once")]

    def __str__(self) -> str:
        return f"Entailments {self.digest}"


class AnswerReview(Owned):
    """Rows are only added. The latest one on an answer counts."""

    class Verdict(models.TextChoices):
        PASS = "pass", "Pass"
        FAIL = "fail", "Fail"
        NEEDS_REVIEW = "needs_review", "Needs review"

    result = models.ForeignKey("Result", on_delete=models.RESTRICT, related_name="reviews")
    query = models.ForeignKey("Query", on_delete=models.RESTRICT, related_name="reviews")
    # What was read: this version of the query, and this answer.
    fingerprint = models.CharField(max_length=32)
    digest = models.CharField(max_length=32)
    answer = models.TextField()
    grader_passed = models.BooleanField(null=True)
    verdict = models.CharField(max_length=20, choices=Verdict)
    reason = models.TextField()
    reviewer = models.CharField(max_length=200)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Review by {self.reviewer}"

    @classmethod
    def verdicts(cls, query_ids: Collection[UUID]) -> dict[tuple[UUID, str], dict[str, Reviewed | None]]:
        """By query and fingerprint, so that a review from before an edit is never found."""
        found: dict[tuple[UUID, str], dict[str, Reviewed | None]] = {}
        for review in cls.objects.filter(among("query", query_ids)).defer("answer"):
            verdict = Reviewed(review.verdict == cls.Verdict.PASS, review.reason, review.reviewer)
            held = found.setdefault((review.query_id, review.fingerprint), {})
            held[review.digest] = None if review.verdict == cls.Verdict.NEEDS_REVIEW else verdict
        return found
