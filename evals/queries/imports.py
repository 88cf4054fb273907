"""Imports a file's queries into a namespace: all or nothing, and without undoing edits that people made here."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import NamedTuple
from uuid import UUID

from django.db import transaction
from django.db.models import Case, F, Q, QuerySet, TextField, Value, When
from django.db.models.functions import Cast
from django.utils import timezone

from core.database import in_pages
from core.errors import Refused
from core.parsing import check_size, read_file
from core.text import one_line, storable
from evals.domain.spec import CHECKS, JUDGED, RUNS_NIGHTLY, QuerySpec, Status
from evals.models import Query, Revision, Upload
from evals.queries import import_plan, store
from evals.queries.exports import UNTRIED, revision_mark
from evals.queries.formats.base import Notes, drained, quoted
from evals.queries.formats.rows import QueryRow, pack, read_rows, refuse_if_any, unpack
from evals.queries.import_plan import ImportAction, ImportReport, RowReport, Stored, match_rows
from jobs.models import Task
from jobs.tasks import start_saving
from tenants import audit
from tenants.models import Namespace

NO_CHECKS = "Kept pending, with nothing to check. Add expected_facts or a reference_answer, and import again."
NEEDS_JUDGE = (
    "Kept pending: only a judge can check a rubric. Add expected_facts or a reference_answer, or set "
    "OPENAI_BASE_URL, OPENAI_API_KEY and PLANARA_CHAT_MODEL; then import again."
)
OWES_TRIAL = "Not promoted: it was generated, so it starts pending and goes on trial before it counts."
_TO_OVERRULE = "To change these from a file, export them, edit the export and import that."
MADE_HERE = f"Left alone: written here, and different in the file. {_TO_OVERRULE}"
EDITED_HERE = f"Left alone: edited here since the last import. {_TO_OVERRULE}"
RETIRED_HERE = f"Left alone: retired here. {_TO_OVERRULE}"
MOVED_HERE = f"Left alone: given another status here than the file names. {_TO_OVERRULE}"
OLD_EXPORT = "Left alone: changed since this file was exported, and the file would undo that. Edit a new export."
JUDGE_GONE = "Left alone: only a judge can check its rubric, and none is set up. Set one up, or add expected_facts."
REMOVES_CHECKS = (
    "Left alone: the file would remove checks. If that is meant, run the command again with --remove-checks."
)

UPLOAD_LIFETIME = timedelta(days=1)
IMPORT_TASK = "queries.import"

# The query as a row leaves it, and the report of that.
Outcome = tuple[QuerySpec, RowReport]


@dataclass(frozen=True, slots=True)
class StoredQuery:
    """The stored query that a row matches."""

    query: Query
    # What the last import left, if the query has changed since.
    last_imported: QuerySpec | None
    # Oldest first. Loaded only for a candidate, and for a row that was exported before the last change.
    revisions: list[Revision]


class ParsedFile(NamedTuple):
    filename: str
    # An import empties this list, to free its memory.
    rows: list[QueryRow]
    notes: Notes


class Edit(NamedTuple):
    packed: str
    # Of the stored query, if there is one.
    pk: UUID | None = None
    version: int = 0


@dataclass
class Plan:
    """What is to be saved, once every row has been found right."""

    changes: list[Edit] = field(default_factory=list)
    # By origin.
    new: dict[str, list[Edit]] = field(default_factory=dict)
    adopted: list[Query] = field(default_factory=list)

    def add(self, row: QueryRow, stored: StoredQuery | None, row_report: RowReport) -> None:
        if not stored:
            self.new.setdefault(_origin(row), []).append(Edit(row_report.packed))
        elif row_report.action != ImportAction.LEFT_ALONE:
            self.adopted += [stored.query] if _takes_over(row, stored) else []
            if row_report.action == ImportAction.UPDATED or _catches_up(row, stored):
                self.changes.append(Edit(row_report.packed, stored.query.pk, stored.query.version))


def import_file(
    *,
    namespace: Namespace,
    path: Path,
    actor: str,
    status: Status = Status.GOLDEN,
    dry_run: bool = False,
    remove_checks: bool = False,
) -> ImportReport:
    return import_queries(
        namespace=namespace,
        data=read_file(path),
        filename=path.name,
        actor=actor,
        status=status,
        dry_run=dry_run,
        remove_checks=remove_checks,
    )


def import_queries(
    *,
    namespace: Namespace,
    data: bytes,
    filename: str,
    actor: str,
    status: Status = Status.GOLDEN,
    dry_run: bool = False,
    remove_checks: bool = False,
) -> ImportReport:
    parsed = parse_file(data, filename=filename)
    return import_parsed(
        namespace=namespace, parsed=parsed, actor=actor, status=status, dry_run=dry_run, remove_checks=remove_checks
    )


def parse_file(data: bytes, *, filename: str) -> ParsedFile:
    """Call it outside any transaction: a large file takes seconds."""
    filename, notes = storable(filename), Notes()
    return ParsedFile(filename, read_rows(data, filename=filename, notes=notes), notes)


def import_parsed(
    *,
    namespace: Namespace,
    parsed: ParsedFile,
    actor: str,
    status: Status = Status.GOLDEN,
    dry_run: bool = False,
    remove_checks: bool = False,
) -> ImportReport:
    """`status` is for new rows that name none. A row that removes checks is left alone without `remove_checks`."""
    filename, rows, notes = parsed
    note = f"Imported from {one_line(filename)}"
    with transaction.atomic():
        namespace.lock()
        matches, asked = _match(rows, filename, notes)
        plan, row_reports, clashes = Plan(), [], []
        for row, stored in _with_stored(drained(rows), matches):
            spec, row_report = (
                _update(row, stored, Status(status), note, notes) if stored else _create(row, Status(status))
            )
            if stored and row_report.removed and not remove_checks:
                spec, row_report = _left_alone(row, stored, REMOVES_CHECKS, row_report.removed)
            # Two queries may ask the same only under ids of their own.
            if not spec.id and (other := asked.setdefault(spec.match_key, row.place)) != row.place:
                clashes.append((row.place, f": {other} also asks {quoted(spec.title)}. Reword one of them."))
            plan.add(row, stored, row_report)
            row_reports.append(row_report)
        refuse_if_any(clashes, filename=filename)
        report = ImportReport(filename, dry_run, tuple(row_reports), tuple(notes.lines()))
        if not dry_run:
            _save(plan, namespace=namespace, actor=actor, note=note)
            if report.created or report.updated:
                audit.record(namespace=namespace, actor=actor, action="queries_imported", summary=report.summary)
    return report


def keep_upload(*, namespace: Namespace, data: bytes, filename: str, status: Status, actor: str) -> Upload:
    """Stores the file until its import is confirmed, in place of the actor's last unconfirmed one."""
    check_size(data, filename=(filename := storable(filename)))
    with transaction.atomic():
        confirmed = Task.objects.filter(kind=IMPORT_TASK, state=Task.State.WAITING)
        spare = Upload.objects.exclude(pk__in=list(confirmed.values_list("arguments__upload", flat=True)))
        spare.filter(Q(actor=actor) | Q(created_at__lt=timezone.now() - UPLOAD_LIFETIME)).delete()
        return Upload.objects.create(namespace=namespace, actor=actor, filename=filename, data=data, status=status)


def import_upload(*, upload: Upload, removals_mark: str = "") -> ImportReport:
    """Removes checks only if `removals_mark` shows that the person saw exactly those removals."""
    parsed = parse_file(bytes(upload.data), filename=upload.filename)
    with transaction.atomic():
        report = import_parsed(
            namespace=upload.namespace,
            parsed=parsed,
            actor=upload.actor,
            status=Status(upload.status),
            remove_checks=bool(removals_mark),
        )
        if removals_mark and report.removals_mark != removals_mark:
            raise Refused("Nothing was imported: the queries have changed since the preview. Choose the file again.")
        start_saving()
        upload.delete()
    return report


def _match(rows: list[QueryRow], filename: str, notes: Notes) -> tuple[list[str], dict[str, str]]:
    """The id of each row's stored query, or blank. And the questions that the other stored queries keep."""
    needed = Case(When(key="", then=Value("")), default="fingerprint")
    listed = Query.objects.values_list(Cast("pk", TextField()), "key", "match_key", needed)
    stored = list(map(Stored._make, in_pages(listed, 5000)))
    before = {str(pk): spec.match_key for pk, spec in _last_imported(Revision.objects.all())}
    reworded = {before[query.pk]: query for query in stored if query.pk in before}
    matches = [query.pk if query else "" for query in match_rows(rows, stored, reworded, filename, notes)]
    matched = set(matches)
    return matches, {query.match_key: "a stored query" for query in stored if not query.key and query.pk not in matched}


def _with_stored(rows: Iterator[QueryRow], matches: list[str]) -> Iterator[tuple[QueryRow, StoredQuery | None]]:
    """Only a batch of the stored queries is in memory at a time."""
    for start in range(0, len(matches), store.BATCH):
        ids = [UUID(pk) if pk else None for pk in matches[start : start + store.BATCH]]
        queries = store.by_id(filter(None, ids))
        batch = [(next(rows), queries[pk] if pk else None) for pk in ids]
        edited = [pk for pk, query in queries.items() if query.imported_version not in (None, query.version)]
        last_imported = dict(_last_imported(Revision.objects.filter(query__in=edited)))
        revisions = _revisions(batch)
        for row, query in batch:
            yield row, StoredQuery(query, last_imported.get(query.pk), revisions[query.pk]) if query else None


def _save(plan: Plan, *, namespace: Namespace, actor: str, note: str) -> None:
    store.adopt(queries=plan.adopted)
    # Changes go first: a reworded query may free its question for a new one.
    for origin, edits in [("import", plan.changes), *plan.new.items()]:
        for start in range(0, len(edits), store.BATCH):
            batch = [
                (Query(pk=edit.pk, version=edit.version) if edit.pk else None, unpack(edit.packed))
                for edit in edits[start : start + store.BATCH]
            ]
            store.save_queries(namespace=namespace, edits=batch, actor=actor, origin=origin, note=note)


def _last_imported(revisions: QuerySet[Revision]) -> Iterator[tuple[UUID, QuerySpec]]:
    """What the last import left, for the queries that have changed since."""
    left = revisions.filter(version=F("query__imported_version"), version__lt=F("query__version"))
    return ((revision.query_id, revision.spec) for revision in in_pages(left))


def _revisions(batch: list[tuple[QueryRow, Query | None]]) -> dict[UUID, list[Revision]]:
    needed = [
        query.pk
        for row, query in batch
        if query and query.version > 1 and (store.owes_trial(query) or row.revision not in ("", revision_mark(query)))
    ]
    found = defaultdict(list)
    for revision in Revision.objects.filter(query__in=needed).order_by("version"):
        found[revision.query_id].append(revision)
    return found


def _create(row: QueryRow, default: Status) -> Outcome:
    spec, reason = _with_status(row, row.spec, row.spec.status or default, _unsaved(_origin(row)))
    return spec, RowReport(row.place, pack(spec), ImportAction.CREATED, reason)


@cache
def _unsaved(origin: str) -> Query:
    return Query(origin=origin, status=Status.PENDING)


def _left_alone(row: QueryRow, stored: StoredQuery, reason: str, removed: tuple[store.Difference, ...] = ()) -> Outcome:
    spec = stored.query.spec
    return spec, RowReport(row.place, pack(spec), ImportAction.LEFT_ALONE, reason, removed=removed)


def _update(row: QueryRow, stored: StoredQuery, default: Status, note: str, notes: Notes) -> Outcome:
    query, takes_over = stored.query, _takes_over(row, stored)
    is_draft = takes_over and _is_untouched(stored)
    kept = import_plan.unmentioned(row, query.content)
    if is_draft:
        # Checks that a model drafted and nobody has read must not become golden along with the row's.
        kept = {name: value for name, value in kept.items() if name not in CHECKS}
    spec = row.spec.changed(**kept) if kept else row.spec
    if spec.id in ("", str(query.pk)):
        spec = spec.model_copy(update={"id": query.key})
    status = spec.status or (default if takes_over or _waits_for_checks(stored) else Status(query.status))
    spec, reason = _with_status(row, spec, status, Query(origin="import") if takes_over else query)
    if reason == NEEDS_JUDGE and query.status in RUNS_NIGHTLY and not query.spec.has_rule_checks:
        # Making it pending would end its alerts, only because this process has no judge.
        return _left_alone(row, stored, JUDGE_GONE)
    content = spec.as_json()
    is_same = content == query.content
    objection = "" if is_draft or (takes_over and spec.fingerprint == query.fingerprint) else _objection(row, stored)
    if not objection and not is_same and import_plan.undoes_edits(spec, row.revision, stored.revisions, note):
        objection = OLD_EXPORT
    if objection and (not is_same or objection == RETIRED_HERE):
        return _left_alone(row, stored, objection)
    for name in sorted(kept.keys() & CHECKS):
        notes.add(f"Kept the stored {name}, since the file has no such column or key", row.place)
    if is_same:
        return spec, RowReport(row.place, pack(spec), ImportAction.UNCHANGED, reason)
    removed = () if is_draft else import_plan.removed_checks(query.content, content)
    return spec, RowReport(row.place, pack(spec), ImportAction.UPDATED, reason, json.dumps(query.content), removed)


def _with_status(row: QueryRow, spec: QuerySpec, status: Status, current: Query) -> tuple[QuerySpec, str]:
    """The spec with that status. If it can't have that status, the spec with the one it keeps, and the reason."""
    reason = ""
    if status != Status.RETIRED and not store.can_be_checked(spec):
        held = row.held and f"Kept pending: {row.held}. Remove that setting, and import again."
        status, reason = Status.PENDING, held or (NEEDS_JUDGE if spec.rubric else NO_CHECKS)
    spec = spec.model_copy(update={"status": status})
    if store.objection_to(current, spec):
        return spec.changed(status=current.status), OWES_TRIAL
    return spec, reason


def _origin(row: QueryRow) -> str:
    return "generated" if row.revision.startswith(UNTRIED) else "import"


def _takes_over(row: QueryRow, stored: StoredQuery) -> bool:
    """Whether the row is a person's own version of a question that sampling happened to propose too."""
    query = stored.query
    if not store.owes_trial(query) or row.revision.startswith(UNTRIED) or row.spec.id == str(query.pk):
        return False
    # Sampling retires a candidate that is like another. One that a person retired stays so.
    is_retired_by_sampling = bool(stored.revisions) and stored.revisions[-1].actor == store.SAMPLER
    return (query.status == Status.PENDING or is_retired_by_sampling) and store.can_be_checked(row.spec)


def _is_untouched(stored: StoredQuery) -> bool:
    return all(revision.actor == store.SAMPLER for revision in stored.revisions[1:])


def _waits_for_checks(stored: StoredQuery) -> bool:
    """Whether it is pending only because an import found nothing that it could check, or had no judge."""
    query = stored.query
    is_as_imported = query.imported_version is not None and stored.last_imported is None
    return query.status == Status.PENDING and is_as_imported and not query.content.keys() & CHECKS - JUDGED


def _objection(row: QueryRow, stored: StoredQuery) -> str:
    """Why the row may not replace the query, if a person's work would be lost by that."""
    query, last_imported = stored.query, stored.last_imported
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


def _catches_up(row: QueryRow, stored: StoredQuery) -> bool:
    """True if the file now agrees with an edit made here, so later imports may change the query again."""
    query = stored.query
    if query.imported_version == query.version or (query.status == Status.PENDING and not row.spec.status):
        return False
    before = stored.last_imported.as_json() if stored.last_imported else {}
    return all(before.get(name) == value for name, value in import_plan.unmentioned(row, query.content).items())
