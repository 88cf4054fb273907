"""The base of every API route: keys, scopes, rate limits, bodies, paging, errors and OpenAPI descriptions."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import IO, Any, TypeVar, cast

import pydantic
from django.core.exceptions import SuspiciousOperation
from django.http import HttpRequest, HttpResponseBase, JsonResponse, QueryDict
from django.utils import timezone
from django.views.decorators.csrf import csrf_exempt
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse
from pydantic import BaseModel, create_model
from rest_framework import exceptions
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed, PermissionDenied, Throttled, ValidationError
from rest_framework.pagination import PageNumberPagination
from rest_framework.parsers import BaseParser
from rest_framework.permissions import SAFE_METHODS, BasePermission
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.throttling import SimpleRateThrottle
from rest_framework.views import APIView, exception_handler

from core import timeouts
from core.database import UNREACHABLE
from core.errors import Refused, problems
from core.parsing import parse_json
from core.text import one_line, storable
from tenants.admission import TooManyAtOnce, admitted
from tenants.keys import digest, use_key
from tenants.middleware import client_address, retry_advice
from tenants.models import ApiKey, Namespace
from tenants.roles import Scope
from tenants.scoping import within

Shape = TypeVar("Shape", bound=pydantic.BaseModel)

_POSITIVE = {"type": "integer", "minimum": 1}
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
    503: "The database can't be reached, is full, or timed out. Wait for `Retry-After` seconds.",
}
BODY_ERRORS = {
    411: "The body has no `Content-Length`.",
    413: "The body is over its limit.",
    415: "The body has the wrong `Content-Type`.",
}


class LengthRequired(exceptions.APIException):
    status_code = 411
    default_detail = "Send the body with a Content-Length header, not in chunks."


class BodyTooLarge(exceptions.APIException):
    status_code = 413


class BearerKey(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, ApiKey]:
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not given.strip():
            raise AuthenticationFailed("Send an API key, in the header `Authorization: Bearer KEY`.")
        if used := use_key(given.strip()):
            key, is_within_rate = used
            if not is_within_rate:
                raise Throttled(60 - timezone.now().second)
            return None, key
        if not (wrong := WrongKeyRate()).allow_request(request, None):  # type: ignore[arg-type]
            raise Throttled(wrong.wait(), "Too many requests with a wrong or revoked API key came from this address.")
        raise AuthenticationFailed("This API key is wrong or revoked. A namespace's admin can create another.")

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class BearerKeyScheme(OpenApiAuthenticationExtension):
    target_class = BearerKey
    name = "key"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class HasScope(BasePermission):
    def has_permission(self, request: Request, view: Any) -> bool:
        if request.method not in view.allowed_methods:
            view.http_method_not_allowed(request)
        enough = view.read_scopes if request.method in SAFE_METHODS else view.write_scopes
        if set(enough).isdisjoint(view.key.scopes):
            needed = " or ".join(f"“{scope}”" for scope in enough)
            raise PermissionDenied(f"This needs an API key with the scope {needed}.")
        return True


class WrongKeyRate(SimpleRateThrottle):
    """Limits wrong keys by address. It counts in memory, so a stranger causes no database write."""

    rate = "60/min"

    def get_cache_key(self, request: Request, view: Any) -> str:
        return f"wrong-key:{digest(client_address(request) or '')}"


class JsonBody(BaseParser):
    media_type = "application/json"

    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> Any:
        try:
            text = stream.read().decode("utf-8-sig")
        except UnicodeDecodeError:
            raise Refused("The body is not UTF-8 text. Encode it as UTF-8.") from None
        return _storable(parse_json(text, filename="The body"), "")


class Pagination(PageNumberPagination):
    page_size = 100
    page_size_query_param = "page_size"
    max_page_size = 1000
    invalid_page_message = "There is no page {page_number}. Follow `next` until it is null."


class PageParameters(pydantic.BaseModel):
    """Checked first, because `Pagination` ignores a page size that it can't read."""

    page: pydantic.PositiveInt | None = None
    page_size: pydantic.PositiveInt | None = None


PAGING = [
    OpenApiParameter("page", _POSITIVE),
    OpenApiParameter(
        "page_size", _POSITIVE, description=f"{Pagination.page_size} unless given, {Pagination.max_page_size} at most."
    ),
]


class ApiView(APIView):
    """A route that runs in its key's namespace. A GET needs one of `read_scopes`; the rest need `write_scopes`."""

    read_scopes: Sequence[Scope] = ()
    write_scopes: Sequence[Scope] = ()
    max_body_bytes = 2**20
    # A route that takes a body of no declared length must limit it while it reads.
    takes_chunks = False
    # The fields of these are the parameters that a GET takes. Any other is refused.
    filters: Sequence[type[BaseModel]] = ()

    authentication_classes = [BearerKey]
    permission_classes = [HasScope]
    parser_classes: Sequence[type[BaseParser]] = [JsonBody]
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
        self.parameters(PageParameters)
        pages = Pagination()
        page: list[Any] = pages.paginate_queryset(rows, self.request) or []
        return dict(pages.get_paginated_response([show(row) for row in page]).data)

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        with ExitStack() as self._until_answered:
            return super().dispatch(request, *args, **kwargs)

    def perform_authentication(self, request: Request) -> None:
        self._until_answered.enter_context(within(self.namespace))
        limits = self._until_answered.enter_context(admitted(self.namespace.pk))
        self._until_answered.enter_context(timeouts.limited(limits))

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        _check_length(request, self.max_body_bytes, takes_chunks=self.takes_chunks)
        _check_parameters(request, self.filters if request.method in SAFE_METHODS else ())

    def get_exception_handler(self) -> Any:
        return _error_response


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


@csrf_exempt
def no_route(request: HttpRequest) -> JsonResponse:
    return JsonResponse(
        {"detail": "There is no such route. /api/v1/docs lists them; none ends in a slash."}, status=404
    )


def choice(name: str, values: Iterable[str]) -> OpenApiParameter:
    return OpenApiParameter(name, enum=[str(value) for value in values])


def page_of(row: Any, *, beside: type[BaseModel] = BaseModel) -> type[BaseModel]:
    """The shape of `ApiView.paged`, with the fields of `beside` if it is given."""
    return create_model(
        f"{row.__name__}Page", __base__=beside, count=int, next=str | None, previous=str | None, results=list[row]
    )


def error_reply(description: str) -> OpenApiResponse:
    """A reply that only some routes give."""
    return OpenApiResponse(ERROR, description)


def add_shared_errors(result: dict[str, Any], **_: Any) -> dict[str, Any]:
    """A drf-spectacular hook: adds the errors that every route can give."""
    result["components"]["schemas"]["Error"] = ERROR
    content = {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}
    for operation in (operation for route in result["paths"].values() for operation in route.values()):
        for status, cause in (ERRORS | (BODY_ERRORS if "requestBody" in operation else {})).items():
            operation["responses"].setdefault(str(status), {"description": cause, "content": content})
        operation["responses"]["414"] = {"description": "The address is too long. The web server says so, in HTML."}
    return result


def _error_response(error: Exception, context: dict[str, Any]) -> Response | None:
    """Every error is `{"detail": TEXT}`, with `fields` if named fields are at fault."""
    if isinstance(error, (TooManyAtOnce, *UNREACHABLE)):
        detail, status, headers = retry_advice(error)
        return Response({"detail": detail}, status, headers=headers)
    if isinstance(error, Refused | SuspiciousOperation):
        error = exceptions.ParseError(str(error))
    if isinstance(error, exceptions.UnsupportedMediaType):
        kinds = " or ".join(parser.media_type for parser in context["request"].parsers)
        error = exceptions.UnsupportedMediaType("", f"Send the body with the header `Content-Type: {kinds}`.")
    response = exception_handler(error, context)
    if response and isinstance(error, exceptions.ValidationError):
        fields = dict(_by_field(error.detail, ""))
        response.data = {"detail": "; ".join(f"{name}: {text}" for name, text in fields.items()), "fields": fields}
    return response


def _by_field(detail: Any, place: str) -> Iterator[tuple[str, str]]:
    if isinstance(detail, list) and all(isinstance(item, str) for item in detail):
        detail = " ".join(detail)
    if isinstance(detail, str):
        yield place or "body", str(detail)
        return
    for key, inner in detail.items() if isinstance(detail, dict) else enumerate(detail):
        yield from _by_field(inner, f"{place}.{key}" if place else str(key))


def _check_parameters(request: Request, shapes: Sequence[type[BaseModel]]) -> None:
    """A misspelt filter must not pass for a list of everything. `format` is the framework's own."""
    known = [name for shape in shapes for name in shape.model_fields]
    if unknown := [one_line(name, 80) for name in request.query_params if name not in (*known, "format")]:
        takes = ", ".join(known) or "none"
        raise ValidationError(dict.fromkeys(unknown[:20], f"is not a known parameter (this route takes {takes})"))


def _check_length(request: Request, limit: int, *, takes_chunks: bool) -> None:
    """Checks the declared length before the body is read. Django never reads past that length."""
    length = request.META.get("CONTENT_LENGTH") or ""
    if not length and "Transfer-Encoding" in request.headers and not takes_chunks:
        raise LengthRequired
    if length.isdecimal() and int(length) > limit:
        raise BodyTooLarge(f"The body is over the limit of {limit // 2**20} MB. Send less at a time.")


def _storable(value: Any, place: str) -> Any:
    match value:
        case str():
            return storable(value)
        case list():
            return [_storable(item, place) for item in value]
        case dict():
            return {storable(key): _storable(item, place or storable(key)) for key, item in value.items()}
        case float() if not math.isfinite(value):
            raise Refused(f"{place or 'The body'}: {value} is not a JSON number. Send null instead.")
    return value
