"""What a row of a file makes of a stored query, and what the query would lose by that."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from evals.models import Revision
from evals.queries.exporting import content_mark
from evals.queries.formats.columns import EXPECTED
from evals.queries.formats.rows import Row
from evals.queries.history import Difference, differences
from evals.queries.spec import CHECKS, QuerySpec

# An expected text becomes one of these, by its length.
_EXPECTED_FIELDS = frozenset({"expected_facts", "reference_answer"})
# Each of these means nothing without the other field.
_DEPENDS_ON = {"max_source_rank": "expected_sources", "optional_claims": "reference_answer"}


def unmentioned(row: Row, stored: dict[str, Any]) -> dict[str, Any]:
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


def changed_checks(before: dict[str, Any], after: dict[str, Any]) -> tuple[Difference, ...]:
    return tuple(differences(_checks(before), _checks(after)))


def removed_checks(before: dict[str, Any], after: dict[str, Any]) -> tuple[Difference, ...]:
    """The fields that are left with fewer checks. A check that gives way to another is changed, not removed."""
    fewer = {name: value for name, value in _checks(before).items() if _count(after.get(name)) < _count(value)}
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


def _checks(content: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in content.items() if name in CHECKS}


def _count(value: Any) -> int:
    if isinstance(value, dict):
        return 1 + len(value["steps"]) + bool(value["path"])
    return len({str(item) for item in value}) if isinstance(value, list) else int(value is not None)
