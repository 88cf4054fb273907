"""A fix, and the work of proposing and verifying fixes."""

import secrets
from uuid import UUID

from django.db import models
from django.utils import timezone

from core.database import choices
from core.errors import Refused
from core.text import one_line, storable
from diagnosis.findings import Cause
from diagnosis.fixes.actions import ACTIONS
from diagnosis.fixes.actions.base import Action, Diff
from diagnosis.fixes.status import IN_FORCE, DryRunResult, Failure, FixOutcome, FixStatus
from evals.queries.spec import digest
from jobs.leases import Leased
from tenants.models import Owned


def new_fix_id() -> str:
    return f"fix-{secrets.token_hex(4)}"


class Fix(Owned):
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
    def action(self) -> Action:
        return ACTIONS[self.proposed_action].model_validate(self.details)

    def take(self, action: Action, trial: DryRunResult | None) -> None:
        self.proposed_action, self.details = action.NAME, action.details
        self.tried = trial and trial.model_dump(mode="json")

    @property
    def trial(self) -> DryRunResult | None:
        return DryRunResult.model_validate(self.tried) if self.tried else None

    @property
    def failures(self) -> list[Failure]:
        return [Failure.model_validate(one) for one in self.failed]

    @property
    def query_ids(self) -> list[UUID]:
        return list(dict.fromkeys(failure.query_id for failure in self.failures))

    @property
    def instruction(self) -> str:
        return self.action.instruction() if self.by_hand else ""

    @property
    def diff(self) -> Diff:
        """What it changed or, until then, what it would change now."""
        return self.applied_diff if self.applied_at else self.action.diff()

    @property
    def digest(self) -> str:
        """Of the fix, and of what it changes as that stands now."""
        return digest([self.fix_id, self.proposed_action, self.action.details, self.action.basis()])

    @property
    def has_lapsed(self) -> bool:
        return self.status == FixStatus.APPROVED and self.approval != self.digest


class Proposal(Leased):
    """The proposing of fixes for one run's diagnoses."""

    PAUSES_S = (10, 60)

    run = models.OneToOneField("evals.Run", on_delete=models.CASCADE, related_name="+")
    started_at = models.DateTimeField(help_text="A diagnosis that ends later makes it due again.")
    declined = models.JSONField(default=list, help_text="The failures that got no fix, and why.")

    def __str__(self) -> str:
        return f"Proposal {self.pk}"


class Verification(Leased):
    """The judging of the applied fixes, due once its run has ended."""

    PAUSES_S = (10, 60)

    run = models.OneToOneField("evals.Run", on_delete=models.CASCADE, related_name="+")

    def __str__(self) -> str:
        return f"Verification {self.pk}"
