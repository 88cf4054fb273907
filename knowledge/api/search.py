"""`POST search`."""

from dataclasses import asdict

from drf_spectacular.utils import extend_schema
from pydantic import BaseModel, ConfigDict, Field
from rest_framework.request import Request
from rest_framework.response import Response

from knowledge.search.results import Why
from knowledge.search.searching import MAX_QUERY_CHARS, search
from knowledge.tuning.document import MAX_K
from tenants.api.base import ApiView
from tenants.roles import Scope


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
