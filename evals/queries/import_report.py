"""What an import did, or would do, to each query."""

from dataclasses import dataclass
from enum import StrEnum

from evals.queries.spec import QuerySpec, Status
from tenants.text import counted, one_line, printable

LISTED = 20


class Action(StrEnum):
    CREATED = "created"
    UPDATED = "updated"
    UNCHANGED = "unchanged"
    LEFT_ALONE = "left alone"


@dataclass(frozen=True, slots=True)
class RowReport:
    place: str
    # The query as it stands after the import.
    spec: QuerySpec
    action: Action
    # Why it was left alone or kept pending, and what to do about that.
    reason: str = ""

    @property
    def is_kept_pending(self) -> bool:
        return bool(self.reason) and self.action != Action.LEFT_ALONE and self.spec.status == Status.PENDING


@dataclass(frozen=True)
class ImportReport:
    filename: str
    dry_run: bool
    rows: tuple[RowReport, ...]
    notes: tuple[str, ...]

    def count(self, action: Action) -> int:
        return sum(row.action == action for row in self.rows)

    @property
    def created(self) -> int:
        return self.count(Action.CREATED)

    @property
    def updated(self) -> int:
        return self.count(Action.UPDATED)

    @property
    def unchanged(self) -> int:
        return self.count(Action.UNCHANGED)

    @property
    def left_alone(self) -> int:
        return self.count(Action.LEFT_ALONE)

    @property
    def kept_pending(self) -> int:
        """These are among the created, updated and unchanged."""
        return sum(row.is_kept_pending for row in self.rows)

    @property
    def summary(self) -> str:
        counts = ", ".join(f"{count} {action}" for action in Action if (count := self.count(action)))
        pending = f"; {self.kept_pending} kept pending" if self.kept_pending else ""
        return f"{counted(len(self.rows), 'query', 'queries')} in {printable(self.filename)}: {counts}{pending}."

    def lines(self) -> list[str]:
        lines = [self.summary]
        by_reason: dict[str, list[RowReport]] = {}
        for row in self.rows:
            if row.reason:
                by_reason.setdefault(row.reason, []).append(row)
        for reason, rows in by_reason.items():
            lines.append(reason)
            lines += [f"  {row.place}: {one_line(row.spec.query, 100)}" for row in rows[:LISTED]]
            lines += [f"  and {len(rows) - LISTED} more"] if len(rows) > LISTED else []
        return [*lines, *self.notes, *(["This was a dry run: nothing was saved."] if self.dry_run else [])]
