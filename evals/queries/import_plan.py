"""Works out what an import would do: which query each row matches, what changes, and the report of that."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise
from typing import Any, NamedTuple

from core.text import counted, one_line, printable
from evals.domain.spec import CHECKS, QuerySpec, Status, digest
from evals.models import Revision
from evals.queries.exports import content_mark
from evals.queries.formats.base import Notes
from evals.queries.formats.columns import EXPECTED
from evals.queries.formats.rows import QueryRow, refuse_if_any, unpack
from evals.queries.store import Difference, differences

# An expected text becomes one of these, by its length.
_EXPECTED_FIELDS = frozenset({"expected_facts", "reference_answer"})
# Each of these means nothing without the other field.
_DEPENDS_ON = {"max_source_rank": "expected_sources", "optional_claims": "reference_answer"}

MAX_LISTED = 20


class Stored(NamedTuple):
    """What matching needs of a stored query. A whole one takes ten times the memory."""

    pk: str
    key: str
    match_key: str
    # Blank for a query with no id of its own, which its question alone finds.
    fingerprint: str


class ImportAction(StrEnum):
    CREATED = "created"
    UPDATED = "updated"
    UNCHANGED = "unchanged"
    LEFT_ALONE = "left alone"


@dataclass(frozen=True, slots=True)
class RowReport:
    place: str
    # The query as it stands after the import, packed.
    packed: str
    action: ImportAction
    # Why it was left alone or kept pending, and what to do about that.
    reason: str = ""
    # The query as it stood, if it is updated.
    packed_before: str = ""
    # The fields that the row leaves with fewer checks, also if it was left alone for that.
    removed: tuple[Difference, ...] = ()

    @property
    def spec(self) -> QuerySpec:
        return unpack(self.packed)

    @property
    def changed(self) -> tuple[Difference, ...]:
        """How its checks change."""
        if not self.packed_before:
            return ()
        return tuple(differences(_checks(json.loads(self.packed_before)), _checks(json.loads(self.packed))))

    @property
    def is_kept_pending(self) -> bool:
        return bool(self.reason) and self.action != ImportAction.LEFT_ALONE and self.spec.status == Status.PENDING


@dataclass(frozen=True)
class ImportReport:
    filename: str
    dry_run: bool
    rows: tuple[RowReport, ...]
    notes: tuple[str, ...]

    def count(self, action: ImportAction) -> int:
        return sum(row.action == action for row in self.rows)

    @property
    def created(self) -> int:
        return self.count(ImportAction.CREATED)

    @property
    def updated(self) -> int:
        return self.count(ImportAction.UPDATED)

    @property
    def unchanged(self) -> int:
        return self.count(ImportAction.UNCHANGED)

    @property
    def left_alone(self) -> int:
        return self.count(ImportAction.LEFT_ALONE)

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
        """A digest of exactly these removals, so that a person's consent covers no others."""
        return digest([(row.place, lost.field, lost.removed) for row in self.rows for lost in row.removed])

    @property
    def summary(self) -> str:
        counts = ", ".join(f"{count} {action}" for action in ImportAction if (count := self.count(action)))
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
            for row in rows[:MAX_LISTED]:
                lines.append(f"  {row.place}: {one_line(row.spec.title, 100)}")
                lines += [line for difference in row.changed or row.removed for line in _difference_lines(difference)]
            lines += [f"  and {len(rows) - MAX_LISTED} more"] if len(rows) > MAX_LISTED else []
        lines += [f"In all, the file drops {self.removals}."] if self.removals else []
        return [*lines, *self.notes, *(["This was a dry run: nothing was saved."] if self.dry_run else [])]


def match_rows(
    rows: Sequence[QueryRow], stored: Sequence[Stored], reworded: Mapping[str, Stored], filename: str, notes: Notes
) -> list[Stored | None]:
    """The stored query for each row: by id, else by question. No query matches two rows.

    `reworded` has queries by their question at the last import, since the file still has that in its old words.
    """
    by_id = {query.pk: query for query in stored}
    by_id.update((query.key, query) for query in stored if query.key)
    matches = [by_id.get(row.id) for row in rows]
    del by_id
    by_question: dict[str, list[Stored]] = {}
    for query in stored if None in matches else ():
        by_question.setdefault(query.match_key, []).append(query)

    claimed: dict[str, QueryRow] = {}
    problems = []
    for row, found in zip(rows, matches, strict=True):
        if found and (first := claimed.setdefault(found.pk, row)) is not row:
            problems.append((f"{first.place} and {row.place}", ": both ids belong to one query. Remove one row."))
    # Rows without an id choose first: they have no other way to find their query.
    for index in sorted(range(len(rows)), key=lambda index: bool(rows[index].id)):
        if matches[index] or not stored:
            continue
        row = rows[index]
        asking = by_question.get(row.match_key) or ([reworded[row.match_key]] if row.match_key in reworded else [])
        free = [query for query in asking if query.pk not in claimed]
        if found := _best_match(row, free):
            matches[index], claimed[found.pk] = found, row
        elif free and row.id:
            notes.add("Added beside a query that asks the same under another id, with other checks", row.place)
        elif free:
            problems.append((row.place, f": {len(free)} stored queries ask this. Give the row the id of one of them."))
    refuse_if_any(problems, filename=filename)
    return matches


def unmentioned(row: QueryRow, stored: dict[str, Any]) -> dict[str, Any]:
    """What the stored query has and the row has no column for. The import keeps it."""
    own = row.spec.as_json()
    given = {*row.given, *own, "id", "status"}
    if EXPECTED in row.given:
        filled, had = _EXPECTED_FIELDS & own.keys(), _EXPECTED_FIELDS & stored.keys()
        # A text that grew or shrank has moved to the other field, and its old wording must not stay behind.
        has_moved = not filled & had and len(stored.get("expected_facts", ())) <= 1
        given |= _EXPECTED_FIELDS if has_moved or not filled else set()
    kept = {name: value for name, value in stored.items() if name not in given}
    for name, needed in _DEPENDS_ON.items():
        if needed not in kept and needed not in own:
            kept.pop(name, None)
    if "vars" not in row.given:
        variables = {name: value for name, value in stored.get("vars", {}).items() if f"vars.{name}" not in row.given}
        kept["vars"] = variables | row.spec.vars
    return {name: value for name, value in kept.items() if name != "vars" or value != row.spec.vars}


def removed_checks(before: dict[str, Any], after: dict[str, Any]) -> tuple[Difference, ...]:
    """The fields that are left with fewer checks. Replacing one check with another removes none."""
    fewer = {
        name: value for name, value in _checks(before).items() if _count_checks(after.get(name)) < _count_checks(value)
    }
    return tuple(differences(fewer, {name: after.get(name) for name in fewer}))


def undoes_edits(spec: QuerySpec, mark: str, revisions: Sequence[Revision], note: str) -> bool:
    """Whether a row that was exported at `mark` would overwrite what has changed since. `revisions` are oldest first.

    A file may be edited and imported many times, so it may replace its own changes (those with its `note`), though
    only with something new.
    """
    marks = [content_mark(revision.content) for revision in revisions]
    if mark[1:] not in marks:
        # It was exported from another namespace.
        return False
    since = revisions[len(marks) - 1 - marks[::-1].index(mark[1:]) :]
    wanted, current = spec.as_json(), since[-1].content
    for name in (wanted.keys() | current.keys()) - {"id"}:
        values = [revision.content.get(name) for revision in since]
        edits = [new for old, new in pairwise(since) if new.content.get(name) != old.content.get(name)]
        is_overwritten = edits and wanted.get(name) != values[-1]
        if is_overwritten and (wanted.get(name) in values or edits[-1].note != note):
            return True
    return False


def _best_match(row: QueryRow, candidates: list[Stored]) -> Stored | None:
    if unnamed := [query for query in candidates if not query.key]:
        return unnamed[0]
    if len(candidates) == 1 and not row.id:
        return candidates[0]
    fingerprint = row.spec.fingerprint if candidates else ""
    return next((query for query in candidates if query.fingerprint == fingerprint), None)


def _checks(content: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in content.items() if name in CHECKS}


def _count_checks(value: Any) -> int:
    if isinstance(value, dict):
        return 1 + len(value["steps"]) + bool(value["path"])
    return len({str(item) for item in value}) if isinstance(value, list) else int(value is not None)


def _difference_lines(difference: Difference) -> list[str]:
    signed = [("-", line) for line in difference.removed] + [("+", line) for line in difference.added]
    return [f"    {sign} {difference.field}: {one_line(line, 100)}" for sign, line in signed]
