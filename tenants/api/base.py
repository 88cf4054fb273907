"""The base of every route: it finds the key, checks its scope and rate, and works within its namespace."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, TypeVar, cast

import pydantic
from django.http import HttpRequest, HttpResponseBase, QueryDict
from rest_framework.exceptions import ValidationError
from rest_framework.pagination import PageNumberPagination
from rest_framework.parsers import BaseParser
from rest_framework.request import Request
from rest_framework.views import APIView

from tenants.api import access, bodies, errors
from tenants.errors import problems
from tenants.models import ApiKey, Namespace
from tenants.roles import Scope
from tenants.scoping import within

Shape = TypeVar("Shape", bound=pydantic.BaseModel)


class Pages(PageNumberPagination):
    page_size = 100
    page_size_query_param = "page_size"
    max_page_size = 1000
    invalid_page_message = "There is no page {page_number}. Follow `next` until it is null."


class Paging(pydantic.BaseModel):
    """`Pages` would pass over a size that it can't read."""

    page: pydantic.PositiveInt | None = None
    page_size: pydantic.PositiveInt | None = None


class ApiView(APIView):
    """A key needs one of `read_scopes` to GET, and one of `write_scopes` to do anything else."""

    read_scopes: Sequence[Scope] = ()
    write_scopes: Sequence[Scope] = ()
    max_body_bytes = 2**20

    authentication_classes = [access.BearerKey]
    permission_classes = [access.HasScope]
    throttle_classes = [access.KeyRate]
    parser_classes: Sequence[type[BaseParser]] = [bodies.JsonBody]
    http_method_names = ["get", "head", "post", "put", "patch", "delete"]

    @property
    def key(self) -> ApiKey:
        return cast(ApiKey, self.request.auth)

    @property
    def namespace(self) -> Namespace:
        return self.key.namespace

    @property
    def actor(self) -> str:
        return f"key:{self.key.name}"[:200]

    def body(self, shape: type[Shape]) -> Shape:
        """The body as this model, or a 400 that names the fields at fault."""
        return validated(shape, self.request.data)

    def parameters(self, shape: type[Shape]) -> Shape:
        """The same for the query string. An empty parameter counts as absent."""
        return validated(shape, self.request.query_params)

    def paged(self, rows: Any, show: Callable[[Any], Any]) -> dict[str, Any]:
        """`count`, `next`, `previous` and `results`, for a query set or a list."""
        self.parameters(Paging)
        pages = Pages()
        page: list[Any] = pages.paginate_queryset(rows, self.request) or []
        return dict(pages.get_paginated_response([show(row) for row in page]).data)

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        with ExitStack() as self._until_answered:
            return super().dispatch(request, *args, **kwargs)

    def perform_authentication(self, request: Request) -> None:
        self._until_answered.enter_context(within(self.namespace))

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        bodies.check_length(request, self.max_body_bytes)

    def get_exception_handler(self) -> Any:
        return errors.respond


def validated(shape: type[Shape], data: Any) -> Shape:
    if isinstance(data, QueryDict):
        if twice := [name for name, values in data.lists() if len(values) > 1 and name in shape.model_fields]:
            raise ValidationError(dict.fromkeys(twice, "give it only once"))
        data = {name: value for name, value in data.items() if value != ""}
    if not isinstance(data, dict):
        raise ValidationError("must be a JSON object")
    try:
        return shape.model_validate(data)
    except pydantic.ValidationError as error:
        raise ValidationError(dict(problems(error)[:20])) from None
