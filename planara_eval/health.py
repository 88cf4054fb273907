"""`/healthz`: whether this process can reach its database."""

from collections.abc import Callable

from django.db import Error, connection
from django.http import HttpRequest, HttpResponse, JsonResponse


def answer_health_checks(
    get_response: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    """A middleware, because a load balancer asks by an address that is not among the allowed hosts."""
    return lambda request: _health() if request.path.rstrip("/") == "/healthz" else get_response(request)


def _health() -> HttpResponse:
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
    except Error:
        return JsonResponse({"status": "the database can't be reached"}, status=503)
    return JsonResponse({"status": "ok"})
