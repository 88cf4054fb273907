"""What a page shows of an import before a person confirms it."""

from dataclasses import replace

from pydantic import BaseModel

from evals.domain.spec import Status
from evals.models import Upload
from evals.queries.import_plan import ImportAction, RowReport
from evals.queries.imports import import_queries

SHOWN_ROWS = 200


class Preview(BaseModel, frozen=True):
    summary: str
    notes: tuple[str, ...]
    removals: str
    removals_mark: str
    rows: tuple[RowReport, ...]
    more: int


def preview_of(upload: Upload) -> Preview:
    """Reports all that the import would do, and saves nothing."""
    report = import_queries(
        namespace=upload.namespace,
        data=bytes(upload.data),
        filename=upload.filename,
        actor=upload.actor,
        status=Status(upload.status),
        dry_run=True,
        remove_checks=True,
    )
    # What needs a look comes first.
    rows = sorted(report.rows, key=lambda row: (not row.removed, not row.reason, row.action == ImportAction.UNCHANGED))
    return Preview(
        summary=report.summary,
        notes=report.notes,
        removals=report.removals,
        removals_mark=report.removals_mark,
        rows=tuple(replace(row, removed=()) for row in rows[:SHOWN_ROWS]),
        more=len(rows[SHOWN_ROWS:]),
    )
