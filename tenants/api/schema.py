"""Helps a route describe itself in the OpenAPI schema."""

from collections.abc import Iterable
from typing import Any

from drf_spectacular.utils import OpenApiParameter, OpenApiResponse
from pydantic import BaseModel, create_model

from tenants.api.base import Pages

_FROM_ONE = {"type": "integer", "minimum": 1}
_TEXT = {"type": "string"}
ERROR = {
    "type": "object",
    "properties": {"detail": _TEXT, "fields": {"type": "object", "additionalProperties": _TEXT}},
    "required": ["detail"],
}
ERRORS = {
    400: "The body or a parameter is wrong, or what it asks can't be done.",
    401: "The key is missing, wrong or revoked.",
    403: "The key lacks the scope.",
    404: "There is no such page or row in this namespace.",
    429: "Too many requests. Wait for `Retry-After` seconds.",
    503: "The database can't be reached.",
}
BODY_ERRORS = {
    411: "The body has no `Content-Length`.",
    413: "The body is over its limit.",
    415: "The body has the wrong `Content-Type`.",
}
PAGING = [
    OpenApiParameter("page", _FROM_ONE),
    OpenApiParameter(
        "page_size", _FROM_ONE, description=f"{Pages.page_size} unless given, {Pages.max_page_size} at most."
    ),
]


def error_reply(description: str) -> OpenApiResponse:
    """A reply that only some routes give."""
    return OpenApiResponse(ERROR, description)


def add_shared_errors(result: dict[str, Any], **_: Any) -> dict[str, Any]:
    """A hook of the schema's generator."""
    result["components"]["schemas"]["Error"] = ERROR
    content = {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}
    for operation in (operation for route in result["paths"].values() for operation in route.values()):
        for status, cause in (ERRORS | (BODY_ERRORS if "requestBody" in operation else {})).items():
            operation["responses"].setdefault(str(status), {"description": cause, "content": content})
        operation["responses"]["414"] = {"description": "The address is too long. The web server says so, in HTML."}
    return result


def choice(name: str, values: Iterable[str]) -> OpenApiParameter:
    return OpenApiParameter(name, enum=[str(value) for value in values])


def page_of(row: Any, *, beside: type[BaseModel] = BaseModel) -> type[BaseModel]:
    """The shape of `ApiView.paged`, with the fields of `beside` if it is given."""
    return create_model(
        f"{row.__name__}Page", __base__=beside, count=int, next=str | None, previous=str | None, results=list[row]
    )
