"""The API for search, tuning, the built-in assistant, and diagnostic templates and sessions."""

from dataclasses import asdict
from datetime import datetime
from typing import Any

from django.db.models import prefetch_related_objects
from django.http import HttpResponseBase
from django.utils.cache import get_conditional_response
from drf_spectacular.utils import OpenApiParameter, extend_schema
from pydantic import BaseModel, ConfigDict, Field, Json
from rest_framework.request import Request
from rest_framework.response import Response

from integrations.provider import ModelError
from knowledge.assistant import AssistantAnswer, ask
from knowledge.question_export import QuestionRow, as_row, stored_questions
from knowledge.search.ranking import Why
from knowledge.search.searcher import MAX_QUERY_CHARS, search
from knowledge.troubleshooting.ranking import TemplateMatch, ranked
from knowledge.troubleshooting.sessions import Conflict, Report, ReportedStep, record
from knowledge.troubleshooting.tree import Node, Text
from knowledge.tuning.schema import MAX_K, Tuning
from knowledge.tuning.versions import current_tuning
from tenants.api import PAGING, ApiView, PageParameters, error_reply, page_of
from tenants.roles import Scope

MAX_HISTORY = 400


class SearchRequest(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True)

    query: str = Field(min_length=1, max_length=MAX_QUERY_CHARS)
    k: int | None = Field(None, ge=1, le=MAX_K, description="How many chunks; by default the tuning's `top_k`.")


class SearchHit(BaseModel):
    chunk_id: str
    document_id: str
    document_title: str
    title: str
    page: int | None
    text: str
    score: float = Field(description="Orders the hits of one search.")
    coverage: float = Field(description="The share of the query's terms in the chunk, rare ones counting for more.")
    similarity: float = Field(description="The cosine between the query and the chunk's nearest piece.")
    why: Why


class SearchReply(BaseModel):
    results: list[SearchHit]
    missing_terms: list[str] = Field(description="The query's terms that no document holds.")
    tuning_version: int


class SearchView(ApiView):
    write_scopes = [Scope.SEARCH]

    @extend_schema(summary="Search the documents", request=SearchRequest, responses=SearchReply)
    def post(self, request: Request) -> Response:
        asked = self.body(SearchRequest)
        found = search(asked.query, asked.k, namespace=self.namespace)
        results = [asdict(hit) | {"chunk_id": hit.given_id} for hit in found.hits]
        rest = {"missing_terms": found.missing_terms, "tuning_version": found.tuning_version}
        return Response(SearchReply.model_validate({"results": results, **rest}).model_dump())


class QuestionsWanted(BaseModel):
    vectors: bool = False


class QuestionsView(ApiView):
    read_scopes = [Scope.SEARCH, Scope.DOCUMENTS, Scope.READ]
    filters = [QuestionsWanted, PageParameters]

    @extend_schema(
        summary="The hypothetical questions, for your own index",
        parameters=[OpenApiParameter("vectors", bool, description="Add `vector` and `model` to each."), *PAGING],
        responses=page_of(QuestionRow),
    )
    def get(self, request: Request) -> Response:
        stored = stored_questions(vectors=self.parameters(QuestionsWanted).vectors)
        return Response(self.paged(stored, lambda one: as_row(one).as_json()))


class TuningReply(Tuning):
    version: int


class TuningView(ApiView):
    read_scopes = [Scope.TUNING, Scope.READ]

    @extend_schema(
        summary="The tuning in force",
        description="Send the ETag back as `If-None-Match` to get 304 while nothing has changed.",
        responses={200: TuningReply, 304: None},
    )
    def get(self, request: Request) -> HttpResponseBase:
        version, tuning = current_tuning()
        headers = {"ETag": f'"{version}-{tuning.digest[:16]}"', "Cache-Control": "private, no-cache"}
        response = Response({"version": version, **tuning.model_dump(mode="json")}, headers=headers)
        return get_conditional_response(request._request, etag=headers["ETag"], response=response) or response


class Message(BaseModel):
    role: str = Field(description="`user` or `assistant`. Others are passed over.")
    content: str


class AssistantQuery(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True)

    query: str = Field(min_length=1, max_length=MAX_QUERY_CHARS)
    history: list[Message] | None = Field(
        None, max_length=MAX_HISTORY, description="The conversation before this query."
    )
    telemetry: dict[str, Any] | None = None

    def turns(self) -> list[tuple[str, str]]:
        turns: list[tuple[str, str]] = []
        for message in self.history or ():
            if message.role == "user":
                turns.append((message.content[:MAX_QUERY_CHARS], ""))
            elif message.role == "assistant" and turns:
                turns[-1] = (turns[-1][0], turns[-1][1] or message.content)
        return turns


class AssistantView(ApiView):
    write_scopes = [Scope.SEARCH]

    @extend_schema(
        request=AssistantQuery, responses={200: AssistantAnswer, 502: error_reply("A model gave no answer.")}
    )
    def post(self, request: Request) -> Response:
        """Ask the built-in assistant. The reply has the shape that a target has by default."""
        asked = self.body(AssistantQuery)
        try:
            given = ask(namespace=self.namespace, query=asked.query, history=asked.turns(), telemetry=asked.telemetry)
            return Response(given.model_dump())
        except ModelError as error:
            return Response({"detail": str(error)}, status=502)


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


def _match_json(match: TemplateMatch) -> dict[str, Any]:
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
    filters = [TemplatesWanted, PageParameters]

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
        return Response(page | {"results": [_match_json(match) for match in page["results"]]})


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
