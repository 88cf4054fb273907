"""What the routes take and give. Requests are checked against these; replies are only described by them."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field

from evals.domain import attempts
from evals.domain.attempts import Note
from evals.domain.outcomes import AlertType, Change, Outcome, RaisedAlert, Severity, Unguarded
from evals.domain.replies import Exchange, Source, Usage
from evals.domain.run_findings import RunFinding
from evals.domain.spec import History, Label, QuerySpec, Status
from evals.domain.summary import Figures, Guarded, Recorded, Stale, Support

AlertStatus = Literal["open", "acknowledged", "resolved"]


class QueryFilter(BaseModel):
    status: Status | None = None
    tag: Label | None = None


class RunFilter(BaseModel):
    label: Label | None = None


class ResultFilter(BaseModel):
    outcome: Outcome | None = None
    change: Change | None = None
    tag: Label | None = None


class AlertFilter(BaseModel):
    status: AlertStatus | None = None


class NewRun(BaseModel):
    # A misspelt `target` must not pass for a run of the default one.
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, json_schema_extra={"examples": [{}]})

    target: Label | None = Field(None, description="A stored target's name. Any but `default` makes a staging run.")
    label: Label | None = Field(None, description="Such as the commit.")
    tags: list[Label] | None = Field(None, max_length=50, description="Only queries with any of these: a staging run.")


class Query(QuerySpec):
    model_config = ConfigDict(extra="allow")

    query_id: UUID = Field(description="As in results and alerts. `id` is the same unless the query has its own.")


class Score(BaseModel):
    total: int
    passed: int
    flaky: int
    failed: int
    unsure: int
    errors: int
    pass_rate: float | None


class TrialScore(Score):
    promotion_candidates: int


class UsageAnswers(BaseModel):
    counted: int = Field(description="The answers that came with a token count or a cost.")
    total: int


class Run(BaseModel):
    id: UUID
    namespace: str
    label: str | None
    state: Literal["queued", "running", "complete", "cancelled", "abandoned", "failed"]
    ended: bool
    exit_code: int | None = Field(description="As `nightly_eval` would exit. Null until the run has ended.")
    staging: bool
    started_at: datetime | None
    finished_at: datetime | None
    note: str
    baseline_pass_rate: float | None
    official_pass_rate: float | None
    golden: Score
    approved: Score
    trial: TrialScore
    by_type: dict[str, Score]
    by_tag: dict[str, Score]
    by_dimension: dict[str, Score]
    figures: Figures
    usage: Usage = Field(description="Of the target, over every answer that this run asked for. Null is unknown.")
    usage_answers: UsageAnswers
    tags: list[str] = Field(description="The tags that the run was limited to.")
    recorded: Recorded | None = Field(description="For a run of `--answers`: its file.")
    findings: list[RunFinding] = Field(description="How the replies, taken together, differ from the baseline's.")
    grounding: Support
    guarded: Guarded | None
    stale: list[Stale] = Field(description="Facts that the manual no longer states, and that answers still gave.")
    alerts: list[RaisedAlert]


class Progress(BaseModel):
    done: int
    total: int
    unattended: bool = Field(description="No worker has taken the run, or the one that held it has gone.")


class WatchedRun(Run):
    progress: Progress


@dataclass(frozen=True, kw_only=True)
class Check(attempts.Check):
    # A bare annotation would take the property of that name for its default.
    outcome: Literal["passed", "failed", "unsure", "error"] = field()


class Record(BaseModel):
    passed: int
    answers: int


class Rates(BaseModel):
    state: Literal["calm", "testing", "unsure", "fell", "back"]
    check: str | None = Field(description="The check that the figures are of. Null for the whole answer.")
    before: Record
    now: Record
    missed_answer: str | None = Field(description="Of a query that fell, whose first answer may have passed.")


class Result(BaseModel):
    query_id: UUID
    query: str
    history: History = Field(description="The query's earlier turns. Empty unless it is a follow-up.")
    status: Status
    type: str
    tags: list[str]
    outcome: Outcome
    change: Change | None
    reference: Outcome | None
    unguarded: Unguarded | None = Field(description="Why a golden query was not guarded in this run.")
    rates: Rates | None = Field(description="For a golden query with an entry to compare with.")
    attempts: int
    answer: str
    confidence: float | None
    latency_ms: int | None
    error: str | None
    sources: list[Source]
    checks: list[Check]
    unsupported_sentences: list[str] | None = Field(description="Of the answer. Null if its grounding wasn't measured.")
    turns: list[Exchange] = Field([], description="Only for a diagnostic query: its conversation.")
    first_fault: Note | None = Field(None, description="Only for a diagnostic query: where it first went wrong.")


class Alert(BaseModel):
    id: int
    type: AlertType
    severity: Severity
    status: AlertStatus
    message: str
    query_ids: list[UUID]
    run_id: UUID | None
    opened_at: datetime
    acknowledged_at: datetime | None
    resolved_at: datetime | None
    resolution: str
