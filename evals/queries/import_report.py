"""What an import did, or would do, to each query."""

from collections import Counter
from dataclasses import dataclass
from enum import StrEnum

from evals.queries.history import Difference
from evals.queries.spec import QuerySpec, Status, digest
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
    # How its checks change.
    changed: tuple[Difference, ...] = ()
    # The fields that the row leaves with fewer checks, also if it was left alone for that.
    removed: tuple[Difference, ...] = ()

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
    def removals(self) -> str:
        """Such as “forbidden facts from 480 queries”. Blank if no row removes a check."""
        fields = Counter(difference.field for row in self.rows for difference in row.removed)
        return ", ".join(f"{field} from {counted(count, 'query', 'queries')}" for field, count in fields.items())

    @property
    def removals_mark(self) -> str:
        """Stands for exactly these removals, so that a person's consent covers no others."""
        return digest([(row.place, lost.field, lost.removed) for row in self.rows for lost in row.removed])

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
            elif row.removed:
                by_reason.setdefault("Checks removed:", []).append(row)
            elif any(difference.removed for difference in row.changed):
                by_reason.setdefault("Checks replaced:", []).append(row)
        for reason, rows in by_reason.items():
            lines.append(reason)
            for row in rows[:LISTED]:
                lines.append(f"  {row.place}: {one_line(row.spec.query, 100)}")
                lines += [line for difference in row.changed or row.removed for line in _changes(difference)]
            lines += [f"  and {len(rows) - LISTED} more"] if len(rows) > LISTED else []
        lines += [f"In all, the file drops {self.removals}."] if self.removals else []
        return [*lines, *self.notes, *(["This was a dry run: nothing was saved."] if self.dry_run else [])]


def _changes(difference: Difference) -> list[str]:
    signed = [("-", line) for line in difference.removed] + [("+", line) for line in difference.added]
    return [f"    {sign} {difference.field}: {one_line(line, 100)}" for sign, line in signed]
