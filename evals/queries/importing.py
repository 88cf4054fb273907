"""Brings a file's queries into a namespace, all or nothing, without undoing what people did here."""

from pathlib import Path
from uuid import UUID

from django.db import transaction
from django.db.models import F

from evals.models import Query, Revision
from evals.queries import editing, life_cycle
from evals.queries.exporting import UNTRIED, revision_mark
from evals.queries.formats.records import Notes, quoted
from evals.queries.formats.rows import Problem, Row, read_rows, refuse_if_any
from evals.queries.import_report import Action, ImportReport, RowReport
from evals.queries.matching import match
from evals.queries.spec import QuerySpec, Status
from tenants import audit
from tenants.models import Namespace
from tenants.structured import read_file
from tenants.text import one_line, storable

NO_CHECKS = "Kept pending, with nothing to check. Add expected_facts and import again."
NEEDS_JUDGE = (
    "Kept pending: only a judge can check a reference answer or a rubric. Add expected_facts, or set "
    "OPENAI_BASE_URL, OPENAI_API_KEY and PLANARA_CHAT_MODEL; then import again."
)
OWES_TRIAL = "Not promoted: it was generated, so it starts pending and goes on trial before it counts."
_TO_OVERRULE = "To change these from a file, export them, edit the export and import that."
MADE_HERE = f"Left alone: written here, and different in the file. {_TO_OVERRULE}"
EDITED_HERE = f"Left alone: edited here since the last import. {_TO_OVERRULE}"
RETIRED_HERE = f"Left alone: retired here. {_TO_OVERRULE}"
MOVED_HERE = f"Left alone: given another status here than the file names. {_TO_OVERRULE}"


def import_file(
    *, namespace: Namespace, path: Path, actor: str, status: Status = Status.GOLDEN, dry_run: bool = False
) -> ImportReport:
    data = read_file(path)
    return import_queries(
        namespace=namespace, data=data, filename=path.name, actor=actor, status=status, dry_run=dry_run
    )


def import_queries(
    *,
    namespace: Namespace,
    data: bytes,
    filename: str,
    actor: str,
    status: Status = Status.GOLDEN,
    dry_run: bool = False,
) -> ImportReport:
    """`status` is for new rows that name none."""
    filename, notes = storable(filename), Notes()
    rows = read_rows(data, filename=filename, notes=notes)
    with transaction.atomic():
        namespace.lock()
        stored = list(Query.objects.filter(namespace=namespace))
        last_imported = _last_imported(namespace)
        plan = [
            (query, _decide(row, query, last_imported.get(query.pk) if query else None, Status(status)))
            for row, query in zip(rows, match(rows, stored, last_imported, filename, notes), strict=True)
        ]
        refuse_if_any(_clashes(plan, stored), filename=filename)
        report = ImportReport(filename, dry_run, tuple(outcome for _, outcome in plan), tuple(notes.lines()))
        if dry_run:
            return report
        edits: dict[str, list[tuple[Query | None, QuerySpec]]] = {"import": []}
        for row, (query, outcome) in zip(rows, plan, strict=True):
            if _is_written(row, query, outcome):
                edits.setdefault(_origin(row, query), []).append((query, outcome.spec))
        note = f"Imported from {one_line(filename)}"
        for origin, some in edits.items():
            # Changes go first: a reworded query may free its question for a new one.
            some.sort(key=lambda edit: edit[0] is None)
            editing.save_queries(namespace=namespace, edits=some, actor=actor, origin=origin, note=note)
        if report.created or report.updated:
            audit.record(namespace=namespace, actor=actor, action="queries_imported", summary=report.summary)
    return report


def _last_imported(namespace: Namespace) -> dict[UUID, QuerySpec]:
    """What the last import left, for the queries that have changed since."""
    revisions = Revision.objects.filter(
        namespace=namespace, version=F("query__imported_version"), version__lt=F("query__version")
    )
    return {revision.query_id: revision.spec for revision in revisions}


def _decide(row: Row, query: Query | None, last_imported: QuerySpec | None, default: Status) -> RowReport:
    spec = row.spec
    status = spec.status or default
    if query:
        if spec.id in ("", str(query.pk)):
            spec = spec.model_copy(update={"id": query.key})
        if not spec.status and not _waits_for_checks(query, last_imported):
            status = Status(query.status)
    reason = ""
    if status != Status.RETIRED and not life_cycle.can_be_checked(spec):
        status, reason = Status.PENDING, NEEDS_JUDGE if spec.has_judge_checks else NO_CHECKS
    spec = spec.model_copy(update={"status": status})
    standing = query or Query(origin=_origin(row, query), status=Status.PENDING)
    if life_cycle.objection(standing, spec):
        spec, reason = spec.changed(status=standing.status), OWES_TRIAL
    if not query:
        return RowReport(row.place, spec, Action.CREATED, reason)
    is_same = spec.as_json() == query.content
    if (objection := _objection(row, query, last_imported)) and (not is_same or objection == RETIRED_HERE):
        return RowReport(row.place, query.spec, Action.LEFT_ALONE, objection)
    return RowReport(row.place, spec, Action.UNCHANGED if is_same else Action.UPDATED, reason)


def _origin(row: Row, query: Query | None) -> str:
    return "generated" if not query and row.revision.startswith(UNTRIED) else "import"


def _waits_for_checks(query: Query, last_imported: QuerySpec | None) -> bool:
    """Whether it is pending only because an import found nothing that it could check."""
    is_as_imported = query.imported_version is not None and last_imported is None
    return query.status == Status.PENDING and is_as_imported and not query.spec.has_rule_checks


def _objection(row: Row, query: Query, last_imported: QuerySpec | None) -> str:
    """Why the row may not replace the query, if a person's work would be lost by that."""
    if query.imported_version == query.version or row.revision == revision_mark(query):
        return ""
    if query.status == Status.RETIRED and row.spec.status != Status.RETIRED:
        return RETIRED_HERE
    if last_imported is None:
        is_untouched_candidate = query.origin != "manual" and query.version == 1 and query.status == Status.PENDING
        return "" if is_untouched_candidate else MADE_HERE
    if last_imported.changed(status=query.status) != query.spec:
        return EDITED_HERE
    return MOVED_HERE if row.spec.status not in (None, query.status) else ""


def _is_written(row: Row, query: Query | None, outcome: RowReport) -> bool:
    if query and outcome.action == Action.UNCHANGED:
        # A file that agrees with an edit made here has caught up with it, and may change the query again.
        is_pending_by_choice = query.status == Status.PENDING and not row.spec.status
        return query.imported_version != query.version and not is_pending_by_choice
    return outcome.action != Action.LEFT_ALONE


def _clashes(plan: list[tuple[Query | None, RowReport]], stored: list[Query]) -> list[Problem]:
    """Two queries may ask the same only under ids of their own."""
    matched = {query.pk for query, _ in plan if query}
    asked = {query.match_key: "a stored query" for query in stored if not query.key and query.pk not in matched}
    problems = []
    for _, outcome in plan:
        if not outcome.spec.id and (other := asked.setdefault(outcome.spec.match_key, outcome.place)) != outcome.place:
            problems.append((outcome.place, f": {other} also asks {quoted(outcome.spec.query)}. Reword one of them."))
    return problems
