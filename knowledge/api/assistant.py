"""`POST assistant/query`."""

from drf_spectacular.utils import extend_schema
from pydantic import BaseModel, ConfigDict, Field
from rest_framework.request import Request
from rest_framework.response import Response

from integrations.provider.client import ModelError
from knowledge.assistant.answering import Answer, ask
from knowledge.search.searching import MAX_QUERY_CHARS
from tenants.api.base import ApiView
from tenants.roles import Scope


class AssistantQuery(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True)

    query: str = Field(min_length=1, max_length=MAX_QUERY_CHARS)


class AssistantView(ApiView):
    write_scopes = [Scope.SEARCH]

    @extend_schema(request=AssistantQuery, responses=Answer)
    def post(self, request: Request) -> Response:
        """Ask the built-in assistant. The reply has the shape that a target has by default."""
        try:
            return Response(ask(namespace=self.namespace, query=self.body(AssistantQuery).query).model_dump())
        except ModelError as error:
            return Response({"detail": str(error)}, status=502)
