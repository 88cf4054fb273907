"""The judge's verdicts, kept by what was judged."""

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
