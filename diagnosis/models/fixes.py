"""A fix and the data that it stores, and the queued work of proposing and verifying fixes."""

import secrets
from enum import StrEnum
from uuid import UUID

from django.db import models
from django.utils import timezone
from pydantic import BaseModel

from core.database import choices
from core.errors import Refused
from core.text import counted, one_line, storable
from diagnosis.findings import Cause
from jobs.leases import Leased
from tenants.models import Owned


class FixStatus(StrEnum):
    PENDING_REVIEW = "pending_review"
    APPROVED = "approved"
    REJECTED = "rejected"
    APPLIED = "applied"
    VERIFIED = "verified"
    ROLLED_BACK = "rolled_back"
    # It is no longer needed, or its queries no longer run.
    CLOSED = "closed"


OPEN = (FixStatus.PENDING_REVIEW, FixStatus.APPROVED)
UNSETTLED = (*OPEN, FixStatus.APPLIED)
IN_FORCE = (FixStatus.APPLIED, FixStatus.VERIFIED)


class FixOutcome(StrEnum):
    """What the verification run showed."""

    MENDED = "mended"
    UNMENDED = "unmended"
    UNDECIDED = "undecided"
    REGRESSED = "regressed"


class Failure(BaseModel, frozen=True):
    """A failure that a fix is for. The fix keeps its own copy, because a diagnosis can be redone."""

    query_id: UUID
    query: str
    expected: str
    result_id: int
    evidence: str

    @property
    def key(self) -> tuple[UUID, str, str]:
        return self.query_id, self.query, self.expected


class Declined(BaseModel, frozen=True):
    """A failure for which no fix is proposed."""

    query_id: UUID
    query: str
    root_cause: str
    why: str


class DryRunResult(BaseModel, frozen=True):
    mends: dict[UUID, str]
    harms: dict[UUID, str]
    queries: int
    measured: str

    @property
    def summary(self) -> str:
        return f"mends {counted(len(self.mends), 'query', 'queries')}, harms {len(self.harms)} of {self.queries}"


def new_fix_id() -> str:
    return f"fix-{secrets.token_hex(4)}"


class Fix(Owned):
    """A proposed change. `fixes.actions.action_of` turns its `proposed_action` and `details` into an `Action`."""

    fix_id = models.CharField("id", max_length=20, default=new_fix_id)
    run = models.ForeignKey("evals.Run", on_delete=models.RESTRICT, related_name="+", help_text="The one diagnosed.")
    root_cause = models.CharField(max_length=20, choices=choices(Cause))
    description = models.TextField()
    proposed_action = models.CharField(max_length=40)
    details = models.JSONField()
    confidence = models.FloatField()
    failed = models.JSONField(default=list)
    tried = models.JSONField(null=True)
    by_hand = models.BooleanField(default=False, help_text="Nothing shows that it reaches the target by itself.")

    status = models.CharField(max_length=20, choices=choices(FixStatus), default=FixStatus.PENDING_REVIEW.value)
    note = models.TextField(blank=True, help_text="The last thing that happened to it.")
    approval = models.CharField(max_length=32, blank=True, help_text="The digest that was approved.")
    approved_by = models.CharField(max_length=200, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    changed_at = models.DateTimeField(default=timezone.now)

    applied_at = models.DateTimeField(null=True)
    applied_diff = models.JSONField(default=list)
    backup = models.JSONField(default=dict)
    tuning_version = models.PositiveIntegerField(null=True, help_text="The first that holds it.")
    run_before = models.ForeignKey("evals.Run", null=True, on_delete=models.RESTRICT, related_name="+")
    run_after = models.ForeignKey("evals.Run", null=True, on_delete=models.RESTRICT, related_name="+")
    verdict = models.CharField(max_length=20, choices=choices(FixOutcome), blank=True)

    class Meta:
        verbose_name_plural = "fixes"
        ordering = ["-id"]
        indexes = [models.Index(fields=["status"], name="fix_status")]
        constraints = [
            models.UniqueConstraint(fields=["namespace", "fix_id"], name="fix_id_once"),
            models.CheckConstraint(
                condition=~models.Q(status__in=[status.value for status in (FixStatus.APPROVED, *IN_FORCE)])
                | ~models.Q(approved_by=""),
                name="fix_approved_by_someone",
            ),
        ]

    def __str__(self) -> str:
        return self.fix_id

    @classmethod
    def named(cls, fix_id: str) -> "Fix":
        name = storable(fix_id).strip().lower()
        if fix := cls.objects.filter(fix_id__in=[name, f"fix-{name}"]).first():
            return fix
        raise Refused(f"This namespace has no fix “{one_line(name, 60)}”. List them with eval_improve --propose.")

    @property
    def is_in_force(self) -> bool:
        return self.status in IN_FORCE or (self.status == FixStatus.CLOSED and self.applied_at is not None)

    @property
    def dry_run(self) -> DryRunResult | None:
        return DryRunResult.model_validate(self.tried) if self.tried else None

    @property
    def failures(self) -> list[Failure]:
        return [Failure.model_validate(one) for one in self.failed]

    @property
    def query_ids(self) -> list[UUID]:
        return list(dict.fromkeys(failure.query_id for failure in self.failures))


class Proposal(Leased):
    """The work of proposing fixes for one run's diagnoses."""

    PAUSES_S = (10, 60)

    run = models.OneToOneField("evals.Run", on_delete=models.CASCADE, related_name="+")
    started_at = models.DateTimeField(help_text="A diagnosis that ends later makes it due again.")
    declined = models.JSONField(default=list, help_text="The failures that got no fix, and why.")

    def __str__(self) -> str:
        return f"Proposal {self.pk}"


class Verification(Leased):
    """The work of judging the applied fixes. It is due once its run has ended."""

    PAUSES_S = (10, 60)

    run = models.OneToOneField("evals.Run", on_delete=models.CASCADE, related_name="+")

    def __str__(self) -> str:
        return f"Verification {self.pk}"
