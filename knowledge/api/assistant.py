"""`POST assistant/query`."""

from typing import Any

from drf_spectacular.utils import extend_schema
from pydantic import BaseModel, ConfigDict, Field
from rest_framework.request import Request
from rest_framework.response import Response

from integrations.provider.client import ModelError
from knowledge.assistant.answering import Answer, ask
from knowledge.search.searching import MAX_QUERY_CHARS
from tenants.api.base import ApiView
from tenants.api.schema import error_reply
from tenants.roles import Scope

MAX_HISTORY = 400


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

    @extend_schema(request=AssistantQuery, responses={200: Answer, 502: error_reply("A model gave no answer.")})
    def post(self, request: Request) -> Response:
        """Ask the built-in assistant. The reply has the shape that a target has by default."""
        asked = self.body(AssistantQuery)
        try:
            given = ask(namespace=self.namespace, query=asked.query, history=asked.turns(), telemetry=asked.telemetry)
            return Response(given.model_dump())
        except ModelError as error:
            return Response({"detail": str(error)}, status=502)
