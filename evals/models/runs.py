"""A run, and its result for each query."""

import uuid
from functools import cached_property

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from core.database import UNINDEXED, among, choices
from core.errors import ExitCode, Refused
from evals.domain.attempts import Attempt, Check, load_attempts
from evals.domain.outcomes import (
    FALLEN,
    Change,
    Outcome,
    RaisedAlert,
    Unguarded,
    exit_code,
    first_answer,
    graded,
    typical_answer,
)
from evals.domain.rates import RateChange, RateState, load_rate_change
from evals.domain.spec import Status
from evals.domain.summary import Recorded, Summary
from tenants.models import Namespace, Owned


class Run(Owned):
    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        COMPLETE = "complete"
        CANCELLED = "cancelled"
        ABANDONED = "abandoned"
        FAILED = "failed"

    UNFINISHED = (State.QUEUED, State.RUNNING)

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    state = models.CharField(max_length=20, choices=State, default=State.QUEUED)
    started_by = models.CharField(max_length=200)
    # The `RunRequest`: which target, and whether to lock. Its URL is kept only in the masked snapshot.
    request = models.JSONField(default=dict)
    staging = models.BooleanField(default=False)
    locking = models.BooleanField(default=False)

    # The snapshot, taken when the run is first claimed.
    revision_ids = ArrayField(models.BigIntegerField(), default=list)
    total = models.PositiveIntegerField(default=0)
    target = models.JSONField(default=dict)
    rules = models.JSONField(default=dict)
    grader = models.CharField(max_length=300, blank=True)
    baseline = models.ForeignKey("Baseline", null=True, on_delete=models.RESTRICT, related_name="+")
    baseline_file = models.ForeignKey("BaselineFile", null=True, on_delete=models.RESTRICT, related_name="+")
    snapshot_digest = models.CharField(max_length=32, blank=True)

    lease = models.UUIDField(null=True)
    # When the lease lapses, or lapsed. With no `lease`, when the last holder let go.
    lease_until = models.DateTimeField(null=True)
    deaths = models.PositiveSmallIntegerField(default=0, help_text="Holders that vanished with no progress made since.")

    created_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    totals = models.JSONField(default=dict)
    raised = models.JSONField(default=list)
    note = models.TextField(blank=True, help_text="Why the run ended early, or why it did not lock.")

    class Meta:
        ordering = ["-created_at"]
        indexes = [
            models.Index(fields=["namespace", "-created_at"]),
            models.Index(fields=["created_at"], condition=models.Q(state__in=["queued", "running"]), name="run_due"),
            models.Index(
                fields=["namespace", "-finished_at"],
                condition=models.Q(state="complete", staging=False),
                name="run_latest",
            ),
        ]
        constraints = [
            # Streaks and alerts assume that a namespace's own runs follow one another.
            models.UniqueConstraint(
                fields=["namespace"], condition=models.Q(state="running", staging=False), name="one_run_at_a_time"
            ),
        ]

    def __str__(self) -> str:
        return f"Run of {self.created_at:%Y-%m-%d %H:%M}"

    @classmethod
    def latest(cls) -> "Run":
        """The stored target's latest complete run."""
        if run := cls.objects.filter(state=cls.State.COMPLETE, staging=False).order_by("-finished_at").first():
            return run
        raise Refused("This namespace has no complete run yet. Make one with `planara-eval nightly_eval`.")

    @classmethod
    def latest_of_each(cls) -> models.QuerySet["Run"]:
        """`latest` for every namespace. It costs one look in an index for each, however long their history is."""
        own = cls.objects.filter(namespace=models.OuterRef("pk"), state=cls.State.COMPLETE, staging=False)
        newest = models.Subquery(own.order_by("-finished_at").values("pk")[:1])
        keys = Namespace.objects.order_by().values_list(newest, flat=True)
        return cls.objects.filter(among("pk", filter(None, keys))).order_by()

    @classmethod
    def named(cls, run_id: uuid.UUID | None) -> "Run":
        """The run with this id or, with none, the latest."""
        if run := cls.objects.filter(pk=run_id).first() if run_id else cls.latest():
            return run
        raise Refused(f"This namespace has no run {run_id}.")

    def require_complete(self) -> None:
        if self.state != self.State.COMPLETE:
            raise Refused(f"Run {self.pk} is {self.state}. This needs a complete run.")

    @property
    def is_latest(self) -> bool:
        return self.state == self.State.COMPLETE and not self.staging and self == Run.latest()

    @property
    def label(self) -> str:
        return self.request.get("label", "")

    @property
    def tags(self) -> list[str]:
        """Those that it was limited to."""
        return self.request.get("tags", [])

    @property
    def is_recorded(self) -> bool:
        """Its answers came from a file, even if it only grades them again."""
        return self.request.get("recorded", False)

    @property
    def recorded(self) -> Recorded | None:
        return Recorded.model_validate(self.target["answers"]) if "answers" in self.target else None

    @property
    def function(self) -> str:
        """Only to be shown. Nothing is ever imported by a stored name."""
        return self.target.get("function", "")

    @property
    def asks_target(self) -> bool:
        return not (self.is_recorded or self.request.get("regrade_of"))

    @property
    def has_locked(self) -> bool:
        """Of a complete run: it was asked to lock, and nothing refused that."""
        return self.locking and not self.note

    @property
    def summary(self) -> Summary:
        return Summary.model_validate(self.totals)

    @property
    def alerts(self) -> list[RaisedAlert]:
        return [RaisedAlert.model_validate(alert) for alert in self.raised]

    @property
    def exit_code(self) -> ExitCode | None:
        if self.state in self.UNFINISHED:
            return None
        if self.state != self.State.COMPLETE:
            return ExitCode.COULD_NOT_TELL
        code = exit_code(alert.type for alert in self.alerts)
        return ExitCode.REFUSED if self.locking and self.note and code == ExitCode.OK else code


class Result(Owned):
    """Saved after every attempt. It has an outcome once no more asking is needed."""

    namespace = models.ForeignKey(
        "tenants.Namespace", on_delete=models.CASCADE, editable=False, related_name="+", db_index=False
    )
    run = models.ForeignKey(Run, on_delete=models.CASCADE, related_name="results", db_index=False)
    query = models.ForeignKey("Query", on_delete=models.RESTRICT, related_name="results")
    revision = models.ForeignKey("Revision", on_delete=models.RESTRICT, related_name="+", **UNINDEXED)
    status = models.CharField(max_length=20, choices=choices(Status))
    type = models.CharField(max_length=200)
    log = models.JSONField(help_text="Every attempt, and every error, in order.")

    carried = models.BooleanField(db_default=False, help_text="Kept from the run whose errors this one asks again.")

    outcome = models.CharField(max_length=20, choices=choices(Outcome), blank=True)
    change = models.CharField(max_length=20, choices=choices(Change), blank=True)
    attempts = models.PositiveSmallIntegerField(default=0)
    confidence = models.FloatField(null=True)
    latency_ms = models.IntegerField(null=True)
    error = models.TextField(blank=True)
    dimensions = models.JSONField(default=dict, help_text="Whether the first answer met each dimension's checks.")
    unsure_at_first = models.BooleanField(db_default=False, help_text="The first answer was unsure.")
    unsupported = models.PositiveIntegerField(
        null=True, help_text="Sentences of the first answer that no source supports. Null if not measured."
    )

    # What a golden query was compared with. The outcomes are as today's grader sees the stored answers.
    entry = models.ForeignKey("Entry", null=True, on_delete=models.RESTRICT, related_name="+", **UNINDEXED)
    reference = models.CharField(max_length=20, choices=choices(Outcome), blank=True)
    baseline_outcome = models.CharField(max_length=20, choices=choices(Outcome), blank=True)
    baseline_unsupported = models.PositiveIntegerField(null=True)
    unguarded = models.CharField(max_length=20, choices=choices(Unguarded), blank=True, db_default="")

    # A golden query's pass rates before and after this night, so that a reviewer's verdict can replay it.
    rates_before = models.JSONField(null=True)
    rates = models.JSONField(null=True)
    basis = models.CharField(max_length=70, blank=True, db_default="")
    rates_to_lock = models.JSONField(null=True, help_text="What a lock would keep. Null if that is `rates`.")
    tested = models.JSONField(null=True, help_text="The `Finding` of the night's test.")

    class Meta:
        ordering = ["revision_id"]
        constraints = [models.UniqueConstraint(fields=["run", "query"], name="one_result_a_query")]

    def __str__(self) -> str:
        return f"Result {self.pk}"

    @cached_property
    def history(self) -> list[Attempt]:
        return load_attempts(self.log)

    @property
    def tags(self) -> list[str]:
        return self.revision.content.get("tags", [])

    @property
    def first(self) -> Attempt:
        return first_answer(self.history)

    @cached_property
    def finding(self) -> RateChange | None:
        return load_rate_change(self.tested)

    @property
    def has_fallen(self) -> bool:
        return self.change in FALLEN

    @property
    def why_unguarded(self) -> str:
        return Unguarded(self.unguarded).reason if self.unguarded else ""

    @property
    def first_pass(self) -> int:
        """The number of the first answer that passed, or 0."""
        return next((number for number, one in enumerate(graded(self.history), 1) if one.passed), 0)

    @property
    def rate_change(self) -> str:
        """Such as "passed 20 of 20 before, 4 of 9 now". Empty on a calm night."""
        found = self.finding
        return str(found) if found and (found.state != RateState.CALM or found.is_back) else ""

    @property
    def typical(self) -> Attempt:
        """The answer that explains it. A query that fell to half may well have passed with its first."""
        if self.finding and self.finding.state.has_fallen:
            check = self.finding.check
            missed = [one for one in self.history if any(check in ("", miss.name) for miss in one.misses)]
            if missed:
                return typical_answer(missed, Outcome.FAILED if self.change == Change.REGRESSION else Outcome.UNSURE)
        return typical_answer(self.history, self.outcome)

    @property
    def explaining(self) -> Attempt:
        """The answer that its page shows: the first, unless it is a later one that shows a fall."""
        return self.typical if self.has_fallen else self.first

    @property
    def misses(self) -> list[Check]:
        """Of the typical answer: the check that fell first, and the unsure ones last."""
        fell = self.finding.check if self.finding else ""
        return sorted(self.typical.misses, key=lambda check: (check.name != fell, check.unsure))

    @property
    def unsupported_sentences(self) -> list[str]:
        first = self.first
        return [first.reply.answer[start:end] for start, end in first.grounding.unsupported] if first.grounding else []
