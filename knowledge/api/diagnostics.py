"""`GET diagnostic-templates` and `POST diagnostic-sessions`."""

from datetime import datetime
from typing import Any

from django.db.models import prefetch_related_objects
from drf_spectacular.utils import OpenApiParameter, extend_schema
from pydantic import BaseModel, ConfigDict, Field, Json
from rest_framework.request import Request
from rest_framework.response import Response

from integrations.provider.client import ModelError
from knowledge.diagnostics.ranking import Match, ranked
from knowledge.diagnostics.sessions import Conflict, Report, ReportedStep, record
from knowledge.diagnostics.tree import Node, Text
from tenants.api.base import ApiView
from tenants.api.schema import PAGING, error_reply
from tenants.roles import Scope


class TemplatesWanted(BaseModel):
    symptom: Text = Field("", description="In the technician's words. Without it, all approved templates.")
    telemetry: Json[dict[str, Any]] | None = Field(None, description="Readings, as a JSON object.")
    session_id: Text = Field("", description="For one session in ten, a new template is then put first.")


class RankedTemplate(BaseModel):
    id: int
    name: str
    version: int
    symptoms: list[str]
    telemetry: list[str]
    source: str
    nodes: list[Node] = Field(description="The first is the start.")
    usage_count: int
    completions: int
    success_rate: float | None
    average_resolution_s: float | None
    flagged: bool
    score: float
    relevance: float


class RankedTemplates(BaseModel):
    count: int
    next: str | None
    previous: str | None
    results: list[RankedTemplate]


class RecordedSession(BaseModel):
    model_config = ConfigDict(title="DiagnosticSession")

    id: str
    template: str
    version: int
    symptom: str
    steps: list[ReportedStep]
    outcome: str | None
    cause: str
    started_at: datetime | None
    ended_at: datetime | None


def _shown(match: Match) -> dict[str, Any]:
    template = match.template
    figures = ("usage_count", "completions", "success_rate", "average_resolution_s")
    return RankedTemplate(
        id=template.pk,
        version=template.version.number,
        **template.tree.model_dump(),
        **{name: getattr(template, name) for name in figures},
        flagged=bool(template.flagged_at),
        score=round(match.score, 4),
        relevance=round(match.relevance, 3),
    ).model_dump()


class TemplatesView(ApiView):
    read_scopes = [Scope.DIAGNOSTICS]

    @extend_schema(
        summary="The diagnostic templates for a symptom, best first",
        parameters=[
            *(
                OpenApiParameter(name, str, description=field.description or "")
                for name, field in TemplatesWanted.model_fields.items()
            ),
            *PAGING,
        ],
        responses={200: RankedTemplates, 502: error_reply("The embedding model gave no answer.")},
    )
    def get(self, request: Request) -> Response:
        wanted = self.parameters(TemplatesWanted)
        try:
            page = self.paged(ranked(wanted.symptom, wanted.telemetry, session_id=wanted.session_id), lambda one: one)
        except ModelError as error:
            return Response({"detail": str(error)}, status=502)
        prefetch_related_objects([match.template for match in page["results"]], "current")
        return Response(page | {"results": [_shown(match) for match in page["results"]]})


class SessionsView(ApiView):
    write_scopes = [Scope.DIAGNOSTICS]

    @extend_schema(
        summary="Report a session's start, steps or end",
        request=Report,
        responses={200: RecordedSession, 201: RecordedSession, 409: error_reply("It contradicts an earlier report.")},
    )
    def post(self, request: Request) -> Response:
        try:
            session, created = record(namespace=self.namespace, report=self.body(Report))
        except Conflict as conflict:
            return Response({"detail": str(conflict)}, status=409)
        shown = RecordedSession(
            id=session.session_id,
            template=session.template.name,
            version=session.version.number,
            outcome=session.outcome or None,
            **{name: getattr(session, name) for name in ("symptom", "steps", "cause", "started_at", "ended_at")},
        )
        return Response(shown.model_dump(mode="json"), status=201 if created else 200)
