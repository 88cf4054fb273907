"""Finds the stored query that each row of a file speaks of."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from uuid import UUID

from evals.models import Query
from evals.queries.formats.records import Notes
from evals.queries.formats.rows import Row, refuse_if_any
from evals.queries.spec import QuerySpec


def match(
    rows: Sequence[Row], stored: Sequence[Query], last_imported: Mapping[UUID, QuerySpec], filename: str, notes: Notes
) -> list[Query | None]:
    """By id, else by question. No query is given to two rows."""
    by_id = {str(query.pk): query for query in stored} | {query.key: query for query in stored if query.key}
    by_question = defaultdict(list)
    for query in stored:
        by_question[query.match_key].append(query)
    # A question that was reworded here is still in the file in its old words.
    reworded = {last_imported[query.pk].match_key: query for query in stored if query.pk in last_imported}

    matches = [by_id.get(row.spec.id) for row in rows]
    claimed: dict[UUID, Row] = {}
    problems = []
    for row, found in zip(rows, matches, strict=True):
        if found and (first := claimed.setdefault(found.pk, row)) is not row:
            problems.append((f"{first.place} and {row.place}", ": both ids belong to one query. Remove one row."))
    # Rows without an id choose first: they have no other way to find their query.
    for index in sorted(range(len(rows)), key=lambda index: bool(rows[index].spec.id)):
        if matches[index] or not stored:
            continue
        row = rows[index]
        question = row.spec.match_key
        asking = by_question.get(question) or ([reworded[question]] if question in reworded else [])
        free = [query for query in asking if query.pk not in claimed]
        if found := _best(row.spec, free):
            matches[index], claimed[found.pk] = found, row
        elif free and row.spec.id:
            notes.add("Added beside a query that asks the same under another id, with other checks", row.place)
        elif free:
            problems.append((row.place, f": {len(free)} stored queries ask this. Give the row the id of one of them."))
    refuse_if_any(problems, filename=filename)
    return matches


def _best(spec: QuerySpec, candidates: list[Query]) -> Query | None:
    if unnamed := [query for query in candidates if not query.key]:
        return unnamed[0]
    if len(candidates) == 1 and not spec.id:
        return candidates[0]
    fingerprint = spec.fingerprint if candidates else ""
    return next((query for query in candidates if query.fingerprint == fingerprint), None)
