"""`/healthz` and `/metrics`, for a load balancer and a monitor."""

from collections.abc import Callable

from django.conf import settings
from django.db import Error, connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.crypto import constant_time_compare
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from planara_eval.operations.metrics import metrics_text

View = Callable[[HttpRequest], HttpResponse]


def answer_probes(get_response: View) -> View:
    """A middleware, because they ask by an address that is not among the allowed hosts."""
    probes = {"/healthz": _health, "/metrics": _metrics}
    return lambda request: probes.get(request.path.rstrip("/"), get_response)(request)


def _health(request: HttpRequest) -> HttpResponse:
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
    except Error:
        return JsonResponse({"status": "the database can't be reached"}, status=503)
    return JsonResponse({"status": "ok"})


def _metrics(request: HttpRequest) -> HttpResponse:
    if not (token := settings.PLANARA_METRICS_TOKEN):
        return JsonResponse({"detail": "Set PLANARA_METRICS_TOKEN to serve metrics."}, status=404)
    if not constant_time_compare(request.headers.get("Authorization", ""), f"Bearer {token}"):
        refusal = {"detail": "Send `Authorization: Bearer` with PLANARA_METRICS_TOKEN."}
        return JsonResponse(refusal, status=401, headers={"WWW-Authenticate": "Bearer"})
    return HttpResponse(metrics_text(), content_type=CONTENT_TYPE_PLAIN_0_0_4)
