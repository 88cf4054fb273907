"""`/healthz` and `/metrics`, for a load balancer and a monitor."""

from collections.abc import Callable, Iterator

from django.apps import apps
from django.conf import settings
from django.db import Error, connection
from django.db.models import F, Max, Sum
from django.db.models.functions import Now
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.crypto import constant_time_compare
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from core import timeouts
from core.database import UNREACHABLE
from evals.models import Alert, Run
from jobs.leases import Leased
from tenants.middleware import retry_advice
from tenants.models import TokenUse
from tenants.scoping import across_namespaces

# Each gauge's labels and help text.
GAUGES = {
    "last_run_timestamp_seconds": ("namespace", "When the stored target's latest complete run ended."),
    "official_pass_rate": ("namespace", "The share of golden and approved queries that passed in that run."),
    "golden_queries": ("namespace outcome", "That run's golden queries."),
    "latency_p95_seconds": ("namespace", "The target's 95th percentile of latency in that run."),
    "open_alerts": ("namespace type severity", "Alerts that are not resolved."),
    "unfinished_runs": ("state", "Runs that wait for a worker, or are going on."),
    "work_items": ("kind state", "Deliveries, uploads and other work that is waiting or was given up."),
    "work_overdue_seconds": ("kind", "How long the oldest waiting item has been due."),
    "model_tokens": ("namespace purpose", "Chat model tokens used so far."),
}
Measurement = tuple[str, list[str], float | None]

View = Callable[[HttpRequest], HttpResponse]


def answer_probes(get_response: View) -> View:
    """A middleware, because a load balancer or monitor may use a host name that is not in ALLOWED_HOSTS."""
    probes = {"/healthz": _health, "/metrics": _metrics}

    def middleware(request: HttpRequest) -> HttpResponse:
        if not (probe := probes.get(request.path.rstrip("/"))):
            return get_response(request)
        try:
            with timeouts.limited(timeouts.WEB):
                return probe(request)
        except UNREACHABLE as error:
            detail, status, headers = retry_advice(error)
            return JsonResponse({"detail": detail}, status=status, headers=headers)

    return middleware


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
    return HttpResponse(generate_latest(_DatabaseCollector()), content_type=CONTENT_TYPE_PLAIN_0_0_4)


class _DatabaseCollector(Collector):
    """Reads the metrics from the database, so that every process gives the same ones."""

    def collect(self) -> list[GaugeMetricFamily]:
        gauges = {
            name: GaugeMetricFamily(f"planara_{name}", about, labels=labels.split())
            for name, (labels, about) in GAUGES.items()
        }
        with across_namespaces():
            for name, labels, value in (*_quality(), *_work()):
                if value is not None:
                    gauges[name].add_metric(labels, value)
        return list(gauges.values())


def _quality() -> Iterator[Measurement]:
    latest = Run.latest_of_each().filter(namespace__is_active=True).select_related("namespace")
    for run in latest.only("namespace__slug", "totals", "finished_at"):
        slug, summary = run.namespace.slug, run.summary
        yield "last_run_timestamp_seconds", [slug], run.finished_at.timestamp() if run.finished_at else None
        yield "official_pass_rate", [slug], summary.official.pass_rate
        yield "latency_p95_seconds", [slug], summary.figures.latency_p95 and summary.figures.latency_p95 / 1000
        for outcome, count in summary.golden:
            yield "golden_queries", [slug, outcome], count
    alerts = Alert.objects.filter(resolved_at=None).values_list("namespace__slug", "type", "severity")
    for labels in alerts:
        yield "open_alerts", list(labels), 1
    for slug, purpose, tokens in TokenUse.objects.values_list("namespace__slug", "purpose").annotate(Sum("tokens")):
        yield "model_tokens", [slug, purpose], tokens


def _work() -> Iterator[Measurement]:
    for state in Run.UNFINISHED:
        yield "unfinished_runs", [state.value], Run.objects.filter(state=state).count()
    for model in apps.get_models():
        if issubclass(model, Leased) and not model._meta.proxy:
            kind, rows = model._meta.label_lower, model.objects.order_by()
            for kept in (Leased.State.WAITING, Leased.State.FAILED):
                yield "work_items", [kind, kept.value], rows.filter(state=kept).count()
            due = rows.filter(state=Leased.State.WAITING, due_at__lt=Now())
            longest = due.aggregate(longest=Max(Now() - F("due_at")))["longest"]
            yield "work_overdue_seconds", [kind], longest.total_seconds() if longest else 0
