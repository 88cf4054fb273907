"""The verdicts of the judge and of the entailment model, kept by what they read."""

from django.db import models
from django.utils import timezone

from tenants.models import Owned


class Judgement(Owned):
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
