"""Every error as `{"detail": TEXT}`, with `fields` where the fault lies in named ones."""

import logging
from collections.abc import Iterator
from typing import Any

from django.core.exceptions import SuspiciousOperation
from django.http import HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from rest_framework import exceptions
from rest_framework.response import Response
from rest_framework.views import exception_handler

from tenants.database import UNREACHABLE
from tenants.errors import Refused

logger = logging.getLogger(__name__)


class LengthRequired(exceptions.APIException):
    status_code = 411
    default_detail = "Send the body with a Content-Length header, not in chunks."


class TooLarge(exceptions.APIException):
    status_code = 413


def respond(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, UNREACHABLE):
        logger.error("The database can't be reached: %s", error)
        return Response({"detail": "The database can't be reached. Try again."}, 503, headers={"Retry-After": "5"})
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


@csrf_exempt
def no_route(request: HttpRequest) -> JsonResponse:
    return JsonResponse(
        {"detail": "There is no such route. /api/v1/docs lists them; none ends in a slash."}, status=404
    )


def _by_field(detail: Any, place: str) -> Iterator[tuple[str, str]]:
    if isinstance(detail, list) and all(isinstance(item, str) for item in detail):
        detail = " ".join(detail)
    if isinstance(detail, str):
        yield place or "body", str(detail)
        return
    for key, inner in detail.items() if isinstance(detail, dict) else enumerate(detail):
        yield from _by_field(inner, f"{place}.{key}" if place else str(key))
