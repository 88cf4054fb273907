"""Helps a route describe itself in the OpenAPI schema."""

from collections.abc import Iterable
from typing import Any

from drf_spectacular.utils import OpenApiParameter
from pydantic import BaseModel, create_model

from tenants.api.base import Pages

PAGING = [
    OpenApiParameter("page", int, description="From 1."),
    OpenApiParameter("page_size", int, description=f"{Pages.page_size} unless given, {Pages.max_page_size} at most."),
]


def choice(name: str, values: Iterable[str]) -> OpenApiParameter:
    return OpenApiParameter(name, enum=[str(value) for value in values])


def page_of(row: Any, *, beside: type[BaseModel] = BaseModel) -> type[BaseModel]:
    """The shape of `ApiView.paged`, with the fields of `beside` if it is given."""
    return create_model(
        f"{row.__name__}Page", __base__=beside, count=int, next=str | None, previous=str | None, results=list[row]
    )
