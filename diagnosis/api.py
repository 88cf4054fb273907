"""`GET fixes`, and a fix's JSON, which `eval_improve` prints too. Only a person may change a fix, so no route does."""

from typing import Annotated, Any
from uuid import UUID

from drf_spectacular.utils import extend_schema
from pydantic import BaseModel, Field, WithJsonSchema
from rest_framework.request import Request
from rest_framework.response import Response

from diagnosis.fixes.life_cycle import instruction_of
from diagnosis.models import Fix
from diagnosis.models.fixes import DryRunResult, FixOutcome, FixStatus
from tenants.api import PAGING, ApiView, PageParameters, choice, page_of
from tenants.roles import Scope


class ShownTrial(DryRunResult, frozen=True):
    result: str = Field(description="Such as “mends 3 queries, harms 0 of 212”.")


class ShownFix(BaseModel):
    fix_id: str
    query_id: UUID = Field(description="The first of `query_ids`.")
    root_cause: str
    description: str
    proposed_action: str
    details: dict[str, Any]
    confidence: float
    # Inlined, because the API's schema already has a `Status`: that of a query.
    status: Annotated[FixStatus, WithJsonSchema({"type": "string", "enum": [status.value for status in FixStatus]})]
    query_ids: list[UUID]
    trial: ShownTrial | None = Field(description="The dry run. Null if the fix was not tried.")
    instruction: str | None = Field(description="What a person has to do, if the fix may not reach the target.")
    verdict: FixOutcome | None
    note: str = Field(description="The last thing that happened to it.")


class FixFilter(BaseModel):
    status: FixStatus | None = None


class FixesView(ApiView):
    read_scopes = [Scope.READ]
    filters = [FixFilter, PageParameters]

    @extend_schema(parameters=[choice("status", FixStatus), *PAGING], responses=page_of(ShownFix))
    def get(self, request: Request) -> Response:
        """Fixes, newest first."""
        fixes = Fix.objects.filter(**self.parameters(FixFilter).model_dump(exclude_none=True))
        return Response(self.paged(fixes, fix_json))


def fix_json(fix: Fix) -> dict[str, Any]:
    same = ("fix_id", "root_cause", "description", "proposed_action", "details", "confidence", "status", "note")
    shown = {name: getattr(fix, name) for name in (*same, "query_ids")} | {
        "query_id": fix.query_ids[0],
        "trial": fix.dry_run and dict(fix.dry_run, result=fix.dry_run.summary),
        "instruction": instruction_of(fix) or None,
        "verdict": fix.verdict or None,
    }
    return ShownFix.model_validate(shown).model_dump(mode="json")
