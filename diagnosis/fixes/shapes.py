"""A fix as JSON, for the command and the API."""

from typing import Annotated, Any
from uuid import UUID

from pydantic import BaseModel, Field, WithJsonSchema

from diagnosis.fixes.terms import Status, Trial, Verdict
from diagnosis.models import Fix


class ShownTrial(Trial, frozen=True):
    result: str = Field(description="Such as “mends 3 queries, harms 0 of 212”.")


class ShownFix(BaseModel):
    fix_id: str
    query_id: UUID = Field(description="The first of `query_ids`.")
    root_cause: str
    description: str
    proposed_action: str
    details: dict[str, Any]
    confidence: float
    # Spelt out, since in the API's schema `Status` is a query's.
    status: Annotated[Status, WithJsonSchema({"type": "string", "enum": [status.value for status in Status]})]
    query_ids: list[UUID]
    trial: ShownTrial | None = Field(description="Null for an action that search can't try.")
    instruction: str | None = Field(description="What a person has to do, if the fix may not reach the target.")
    verdict: Verdict | None
    note: str = Field(description="The last thing that happened to it.")


def fix_json(fix: Fix) -> dict[str, Any]:
    same = ("fix_id", "root_cause", "description", "proposed_action", "details", "confidence", "status", "note")
    shown = {name: getattr(fix, name) for name in (*same, "query_ids")} | {
        "query_id": fix.query_ids[0],
        "trial": fix.trial and dict(fix.trial, result=fix.trial.summary),
        "instruction": fix.instruction or None,
        "verdict": fix.verdict or None,
    }
    return ShownFix.model_validate(shown).model_dump(mode="json")
