"""People's verdicts on the answers of nightly runs. Rows are added, and the latest on an answer holds."""

from collections.abc import Collection
from uuid import UUID

from django.db import models
from django.utils import timezone

from evals.grading.attempts import Reviewed
from evals.models.lookups import among
from tenants.models import Owned


class AnswerReview(Owned):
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
