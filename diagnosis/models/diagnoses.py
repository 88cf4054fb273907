"""The tables of diagnoses and calibrations."""

from functools import cached_property

from django.db import models
from django.utils import timezone

from core.database import choices
from diagnosis.findings import Cause, Findings
from diagnosis.question_weight import WeightChoice
from jobs.leases import Leased


class Diagnosis(Leased):
    """Why one result failed. It has a `root_cause` once it is done."""

    PAUSES_S = (10, 60)

    result = models.OneToOneField("evals.Result", on_delete=models.CASCADE, related_name="diagnosis")
    query = models.ForeignKey("evals.Query", on_delete=models.CASCADE, related_name="diagnoses")
    requested_by = models.CharField(max_length=200)
    requested_at = models.DateTimeField(default=timezone.now)

    root_cause = models.CharField(max_length=20, choices=choices(Cause), blank=True)
    evidence = models.TextField(blank=True, help_text="In plain words, one finding to a line.")
    probed = models.JSONField(default=dict)
    # An `AgentTrace`, if the agent took part.
    trace = models.JSONField(null=True)

    class Meta(Leased.Meta):
        verbose_name_plural = "diagnoses"
        ordering = ["-id"]
        indexes = [*Leased.Meta.indexes, models.Index(fields=["namespace", "finished_at"], name="diagnosis_latest")]

    def __str__(self) -> str:
        return f"Diagnosis {self.pk}"

    @cached_property
    def findings(self) -> Findings:
        return Findings.model_validate(self.probed)


class Calibration(Leased):
    """One measurement of search with and without hypothetical questions."""

    PAUSES_S = (10, 60)

    requested_by = models.CharField(max_length=200)
    requested_at = models.DateTimeField(default=timezone.now)
    # A `WeightChoice`, once it is done.
    result = models.JSONField(null=True)

    class Meta(Leased.Meta):
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"Calibration of {self.requested_at:%Y-%m-%d %H:%M}"

    @property
    def outcome(self) -> WeightChoice | None:
        return WeightChoice.model_validate(self.result) if self.result else None
