"""The API routes that list queries, runs and alerts, and start a run. They are under /api/v1/."""

from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet
from django.urls import path, reverse
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.exceptions import NotFound, ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from evals.api import schemas
from evals.domain.outcomes import Change, Outcome
from evals.domain.spec import Status
from evals.models import Alert, Query, Run, Target
from evals.queries.exports import exported
from evals.reports.data import alert_json, result_json, results_of, run_json
from evals.results import with_tag
from evals.runs.requests import RunRequest, progress_of, queue_run, tags_in_use, unknown_tags
from tenants.api import PAGING, ApiView, PageParameters, choice, page_of
from tenants.roles import Scope

ALERT_STATUSES = {
    "open": Q(resolved_at=None, acknowledged_at=None),
    "acknowledged": Q(resolved_at=None, acknowledged_at__isnull=False),
    "resolved": Q(resolved_at__isnull=False),
}
RUN_WITH_RESULTS = page_of(schemas.Result, beside=schemas.WatchedRun)


class Queries(ApiView):
    read_scopes = [Scope.READ]
    filters = [schemas.QueryFilter, PageParameters]

    @extend_schema(
        parameters=[choice("status", Status), OpenApiParameter("tag"), *PAGING], responses=page_of(schemas.Query)
    )
    def get(self, request: Request) -> Response:
        """Queries of every status, oldest first, with the fields of an export."""
        only = self.parameters(schemas.QueryFilter)
        queries = Query.objects.filter(**only.model_dump(exclude_none=True, exclude={"tag"}))
        queries = queries.filter(tags__contains=[only.tag]) if only.tag else queries
        return Response(self.paged(queries, lambda query: {**exported(query), "query_id": str(query.pk)}))


class RunView(ApiView):
    read_scopes = [Scope.READ, Scope.RUNS]

    def runs(self) -> QuerySet[Run]:
        return Run.objects.select_related("namespace").defer("revision_ids")

    def with_results(self, run: Run, only: schemas.ResultFilter) -> dict[str, Any]:
        progress = progress_of(run)
        results = results_of(run).filter(**only.model_dump(exclude_none=True, exclude={"tag"}))
        return {
            **run_json(run),
            "progress": {"done": progress.tally.total, "total": progress.total, "unattended": progress.unattended},
            **self.paged(results.filter(with_tag(only.tag)), result_json),
        }


class Runs(RunView):
    write_scopes = [Scope.RUNS]
    filters = [schemas.RunFilter, PageParameters]

    @extend_schema(
        operation_id="runs_list", parameters=[OpenApiParameter("label"), *PAGING], responses=page_of(schemas.Run)
    )
    def get(self, request: Request) -> Response:
        """Runs, newest first, without their results."""
        label = self.parameters(schemas.RunFilter).label
        return Response(self.paged(self.runs().filter(request__label=label) if label else self.runs(), run_json))

    @extend_schema(request=schemas.NewRun, responses={201: RUN_WITH_RESULTS})
    def post(self, request: Request) -> Response:
        """Queue a run for a worker. Asking again for one that is still waiting gives that one."""
        asked = RunRequest(**self.body(schemas.NewRun).model_dump(exclude_none=True))
        if asked.target not in (names := list(Target.objects.values_list("name", flat=True))):
            known = ", ".join(names[:20]) or "none yet"
            raise ValidationError({"target": f"This namespace has no target {asked.target!r} (known: {known})."})
        if refusal := unknown_tags(asked.tags, tags_in_use()):
            raise ValidationError({"tags": refusal})
        run = queue_run(namespace=self.namespace, request=asked, actor=self.actor)
        location = request.build_absolute_uri(reverse("api:run", args=[run.pk]))
        return Response(self.with_results(run, schemas.ResultFilter()), status=201, headers={"Location": location})


class OneRun(RunView):
    filters = [schemas.ResultFilter, PageParameters]

    @extend_schema(
        parameters=[choice("outcome", Outcome), choice("change", Change), OpenApiParameter("tag"), *PAGING],
        responses=RUN_WITH_RESULTS,
    )
    def get(self, request: Request, run_id: UUID) -> Response:
        """A run as `nightly_eval --json` prints it, with its results paged. Ask until `ended` is true."""
        if not (run := self.runs().filter(pk=run_id).first()):
            raise NotFound("This key's namespace has no such run.")
        return Response(self.with_results(run, self.parameters(schemas.ResultFilter)))


class Alerts(ApiView):
    read_scopes = [Scope.READ]
    filters = [schemas.AlertFilter, PageParameters]

    @extend_schema(parameters=[choice("status", ALERT_STATUSES), *PAGING], responses=page_of(schemas.Alert))
    def get(self, request: Request) -> Response:
        """Alerts, newest first."""
        status = self.parameters(schemas.AlertFilter).status
        return Response(self.paged(Alert.objects.filter(ALERT_STATUSES[status] if status else Q()), alert_json))


urlpatterns = [
    path("queries", Queries.as_view(), name="queries"),
    path("runs", Runs.as_view(), name="runs"),
    path("runs/<uuid:run_id>", OneRun.as_view(), name="run"),
    path("alerts", Alerts.as_view(), name="alerts"),
]
