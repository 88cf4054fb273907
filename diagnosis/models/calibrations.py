"""One measurement of search with and without hypothetical questions."""

from django.db import models
from django.utils import timezone

from diagnosis.calibration.choosing import Outcome
from tenants.leases import Leased


class Calibration(Leased):
    PAUSES_S = (10, 60)

    requested_by = models.CharField(max_length=200)
    requested_at = models.DateTimeField(default=timezone.now)
    # An `Outcome`, once it is done.
    result = models.JSONField(null=True)

    class Meta(Leased.Meta):
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"Calibration of {self.requested_at:%Y-%m-%d %H:%M}"

    @property
    def outcome(self) -> Outcome | None:
        return Outcome.model_validate(self.result) if self.result else None
