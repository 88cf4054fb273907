"""The pages that list, edit, try, import and export queries."""

from collections.abc import Callable, Sequence
from typing import Any
from uuid import UUID

from django.contrib import admin, messages
from django.contrib.admin.options import IncorrectLookupParameters
from django.db.models import CharField, Exists, F, Func, OuterRef, QuerySet, Subquery
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils.html import format_html
from django.utils.http import content_disposition_header, url_has_allowed_host_and_scheme

from core.database import choices
from core.errors import Refused
from core.parsing import MAX_BYTES
from core.text import counted, one_line
from evals import baselines
from evals.admin.query_forms import ConfirmForm, QueryForm, QueryUploadForm
from evals.domain.outcomes import PASSES_TO_PROMOTE, AlertType, Outcome, Unguarded
from evals.domain.spec import Status, as_line
from evals.domain.summary import Guarded
from evals.grading.content import reference_claims
from evals.highlights import marked
from evals.models import Alert, Query, Result, Run, Upload
from evals.queries import store, tasks
from evals.queries.exports import export_queries
from evals.queries.formats import FORMATS
from evals.queries.imports import import_upload, keep_upload
from evals.queries.previews import Preview, preview_of
from evals.queries.wordings import set_claim_optional
from evals.runs.answers import try_query
from evals.templatetags.verdicts import badge
from jobs.admin import to_task
from tenants.admin.base import OwnedAdmin, actor_of, form_page
from tenants.admin.edits import merged_form
from tenants.admin.read_only import paged
from tenants.middleware import Request
from tenants.roles import Role

MAX_TAGS = 100

NIGHTS = 30


class TagFilter(admin.SimpleListFilter):
    title = parameter_name = "tag"

    def lookups(self, request: Any, model_admin: Any) -> list[tuple[str, str]]:
        tags = Query.objects.annotate(tag=Func(F("tags"), function="unnest", output_field=CharField()))
        return [(tag, tag) for tag in tags.order_by("tag").values_list("tag", flat=True).distinct()[:MAX_TAGS]]

    def queryset(self, request: Any, queryset: QuerySet[Query]) -> QuerySet[Query]:
        return queryset.filter(tags__contains=[self.value()]) if self.value() else queryset


class OutcomeFilter(admin.SimpleListFilter):
    title = "last run"
    parameter_name = "outcome"

    def lookups(self, request: Any, model_admin: Any) -> list[tuple[str, str]]:
        return [
            *choices(Outcome),
            ("none", "Not in it"),
            ("flagged", "To investigate"),
            ("promotable", "Ready to promote"),
        ]

    def queryset(self, request: Any, queryset: QuerySet[Any]) -> QuerySet[Any]:
        match self.value():
            case None:
                return queryset
            case "none":
                return queryset.filter(outcome__isnull=True)
            case "flagged":
                return queryset.filter(is_flagged=True)
            case "promotable":
                return queryset.filter(status=Status.TRIAL, streak__gte=PASSES_TO_PROMOTE)
            case outcome:
                return queryset.filter(outcome=outcome)


def _nights(query: Query) -> QuerySet[Result]:
    results = query.results.filter(run__state=Run.State.COMPLETE, run__staging=False)
    return results.select_related("run").defer("run__revision_ids").order_by("-id")[:NIGHTS]


def _own_upload(request: Request, form: ConfirmForm) -> Upload:
    mine = Upload.objects.filter(actor=actor_of(request))
    if form.is_valid() and (upload := mine.filter(pk=form.cleaned_data["upload"]).first()):
        return upload
    raise Refused(tasks.GONE)


def _move_to(status: Status, label: str) -> Callable[..., HttpResponse | None]:
    @admin.action(description=label)
    def move(_: Any, request: Request, chosen: QuerySet[Query]) -> HttpResponse | None:
        namespace, actor, moving = request.namespace, actor_of(request), chosen.exclude(status=status)
        if moving.count() > tasks.QUICK_QUERIES:
            return to_task(tasks.request_move(namespace=namespace, queries=moving, status=status, actor=actor))
        queries = store.set_status(namespace=namespace, queries=list(moving), status=status, actor=actor)
        messages.success(request, f"Moved {counted(len(queries), 'query', 'queries')} to {status}.")
        return None

    move.__name__ = f"make_{status}"
    return move


@admin.register(Query)
class QueryAdmin(OwnedAdmin):
    # Set in `planara_eval.admin`.
    panels: Sequence[Callable[[Any, Query], str]] = ()
    write_role = Role.REVIEWER
    change_list_template = "evals/queries/list.html"
    list_display = ["question", "facts", "status_badge", "type", "last_run"]
    list_filter = ["status", OutcomeFilter, "type", TagFilter]
    search_fields = ["text", "=id", "key", "tags", "content__expected_facts", "content__forbidden_facts"]
    search_help_text = "Search questions, facts, tags and ids"
    actions = [
        _move_to(Status.GOLDEN, "Make golden: guard with alerts"),
        _move_to(Status.APPROVED, "Approve: count in the score"),
        _move_to(Status.TRIAL, "Put on trial: run without counting"),
        _move_to(Status.PENDING, "Make pending: don't run yet"),
        _move_to(Status.RETIRED, "Retire: stop running, keep the history"),
    ]

    def get_urls(self) -> list[Any]:
        return [
            path("", self.admin_site.admin_view(self.changelist_view), name="evals_query_changelist"),
            self.route("add/", self.edit, "add", role=self.write_role),
            self.route("import/", self.upload, "import", role=self.write_role),
            self.route("import/preview/", self.previewed, role=self.write_role, methods=["GET"]),
            self.route("import/confirm/", self.confirm, methods=["POST"]),
            self.route("export/", self.export, methods=["GET"]),
            self.route("unguarded/", self.unguarded, methods=["GET"]),
            self.route("<uuid:object_id>/change/", self.edit, "change"),
            self.route("<uuid:object_id>/claim/", self.claim, methods=["POST"]),
        ]

    def get_queryset(self, request: Any) -> QuerySet[Query]:
        latest = Run.objects.filter(state=Run.State.COMPLETE, staging=False).order_by("-finished_at").values("pk")[:1]
        results = Result.objects.filter(run=Subquery(latest), query=OuterRef("pk"))
        regressed = Alert.objects.filter(
            type=AlertType.REGRESSION, resolved_at=None, query_ids__contains=[OuterRef("pk")]
        )
        outcome = Subquery(results.order_by().values("outcome"))
        return super().get_queryset(request).annotate(outcome=outcome, is_flagged=Exists(regressed))

    @admin.display(description="Question", ordering="text")
    def question(self, query: Query) -> str:
        return one_line(query.text, 160)

    @admin.display(description="Must say")
    def facts(self, query: Query) -> str:
        diagnosis = [scenario["diagnosis"]] if (scenario := query.content.get("scenario")) else []
        return one_line("; ".join(map(as_line, diagnosis + query.content.get("expected_facts", []))), 100)

    @admin.display(description="Status", ordering="status")
    def status_badge(self, query: Query) -> str:
        return badge(query.status, "info" if query.status == Status.GOLDEN else "")

    @admin.display(description="Last run", ordering="outcome")
    def last_run(self, query: Any) -> str:
        if query.is_flagged:
            return format_html('{} <span class="pl-badge warn">Investigate</span>', badge(query.outcome))
        return badge(query.outcome)

    def edit(self, request: Request, object_id: UUID | None = None) -> HttpResponse:
        query, attempt = self.row(request, object_id) if object_id else None, None
        form = merged_form(request, lambda data: QueryForm(data, query=query))
        if form.is_valid():
            try:
                if "try" not in request.POST:
                    return self._save(request, form, query)
                attempt = try_query(namespace=request.namespace, spec=form.spec)
            except Refused as refusal:
                form.add_error(None, str(refusal))
        return form_page(
            request,
            form,
            "Query" if query else "Add a query",
            template="evals/queries/edit.html",
            back=self._back(request),
            opts=self.opts,
            original=query,
            editable=self.has_write_permission(request),
            panels=[panel(request, query) for panel in self.panels] if query else [],
            attempt=attempt,
            pieces=marked(attempt.reply.answer, attempt.checks, attempt.grounding) if attempt else [],
            claims=reference_claims(query.spec) if query else [],
            edits=store.edits_of(query) if query else [],
            nights=[(result, badge(result.outcome)) for result in _nights(query)] if query else [],
        )

    def _save(self, request: Request, form: QueryForm, query: Query | None) -> HttpResponse:
        if query:
            query.version = form.cleaned_data["version"]
            note = form.cleaned_data["note"]
            saved = store.edit_query(query=query, spec=form.spec, actor=actor_of(request), note=note)
        else:
            saved = store.create_query(namespace=request.namespace, spec=form.spec, actor=actor_of(request))
        messages.success(request, f"Saved “{saved}”.")
        return redirect(self.url("add") if "another" in request.POST else self._back(request))

    def claim(self, request: Request, object_id: UUID) -> HttpResponse:
        query, optional = self.row(request, object_id), bool(request.POST.get("optional"))
        set_claim_optional(query=query, claim=request.POST.get("claim", ""), optional=optional, actor=actor_of(request))
        messages.success(request, f"Saved. That claim is {'optional' if optional else 'needed'} now.")
        return redirect(self.url("change", object_id))

    def _back(self, request: Request) -> str:
        """The page that sent the person here: a result, or the list with its filters."""
        if url_has_allowed_host_and_scheme(came_from := request.GET.get("next", ""), None) and came_from[0] == "/":
            return came_from
        filters = request.GET.get("_changelist_filters", "")
        return f"{self.url()}?{one_line(filters, 2000)}" if filters else self.url()

    def unguarded(self, request: Request) -> HttpResponse:
        guards = baselines.guards()
        rest = [guard for why in Unguarded for guard in guards if guard.unguarded == why]
        guarded, page = Guarded.of(guard.unguarded for guard in guards), paged(request, rest)
        return self.render(request, "evals/queries/unguarded.html", title="Not guarded", guarded=guarded, page=page)

    def upload(self, request: Request) -> HttpResponse:
        form = QueryUploadForm(request.POST, request.FILES) if request.method == "POST" else QueryUploadForm()
        if form.is_valid():
            try:
                return self._preview(request, form)
            except Refused as refusal:
                form.add_error(None, str(refusal))
        template = "evals/queries/upload.html"
        return form_page(request, form, "Import queries", submit="Preview", back=self.url(), template=template)

    def _preview(self, request: Request, form: QueryUploadForm) -> HttpResponse:
        file = form.cleaned_data["file"]
        upload = keep_upload(
            namespace=request.namespace,
            data=file.read(MAX_BYTES + 1),
            filename=file.name,
            status=Status(form.cleaned_data["status"]),
            actor=actor_of(request),
        )
        if not tasks.is_quick(upload):
            return to_task(tasks.request_preview(upload))
        try:
            return self._show_preview(request, upload, preview_of(upload))
        except Refused:
            upload.delete()
            raise

    def previewed(self, request: Request) -> HttpResponse:
        upload = _own_upload(request, ConfirmForm(request.GET))
        if not upload.preview:
            return redirect(self.url("import"))
        return self._show_preview(request, upload, Preview.model_validate(upload.preview))

    def _show_preview(self, request: Request, upload: Upload, preview: Preview) -> HttpResponse:
        shown = [(row, list(map(as_line, row.spec.expected_facts))) for row in preview.rows]
        context = {"upload": upload, "report": preview, "rows": shown, "more": preview.more}
        return self.render(request, "evals/queries/preview.html", title="Preview of the import", **context)

    def confirm(self, request: Request) -> HttpResponse:
        upload = _own_upload(request, form := ConfirmForm(request.POST))
        removals_mark = form.cleaned_data["remove_checks"]
        if not tasks.is_quick(upload):
            return to_task(tasks.request_import(upload, removals_mark))
        messages.success(request, import_upload(upload=upload, removals_mark=removals_mark).summary)
        return redirect(self.url())

    def export(self, request: Any) -> HttpResponse:
        """Exports what the list shows with the same search and filters."""
        request.GET = request.GET.copy()
        extension = request.GET.pop("format", ["xlsx"])[-1]
        try:
            queries = self.get_changelist_instance(request).queryset
        except IncorrectLookupParameters:
            raise Refused("The list has no such filter. Choose the queries again, then export.") from None
        if queries.count() > tasks.QUICK_QUERIES:
            namespace, actor = request.namespace, actor_of(request)
            return to_task(tasks.request_export(namespace=namespace, queries=queries, format=extension, actor=actor))
        data = export_queries(format=extension, queries=queries)
        disposition = content_disposition_header(True, f"{request.namespace.slug}-queries.{extension}")
        headers = {"Content-Disposition": disposition or ""}
        return HttpResponse(data, content_type=FORMATS[extension].media_type, headers=headers)

    def changelist_view(self, request: Any, extra_context: Any = None) -> HttpResponse:
        return super().changelist_view(request, {"title": "Queries", "formats": list(FORMATS)})
