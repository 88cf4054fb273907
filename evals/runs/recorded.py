"""Matches recorded answers with the queries that they answer."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from core.errors import Refused
from core.text import one_line, storable
from evals.domain.attempts import Attempt, Check
from evals.domain.replies import Message, Reply
from evals.domain.spec import RUNS_NIGHTLY, QuerySpec, digest, normalise
from evals.domain.summary import Recorded
from evals.models import Query, Revision
from evals.queries.formats.base import Notes, quoted
from evals.runs.answer_files import AnswerRow

MAX_ROWS_A_QUERY = 200
NAMES_KEPT = 1000
NO_ROW = "The file has no row for this query."
NEEDS_ASSISTANT = "A diagnostic query is a live conversation, so a recorded answer can't be graded for it."
# The kinds of check that read more than the answer's text, and the fields of a row that give that.
NEEDED_FIELDS = {"source": ("sources", "context"), "citation": ("sources", "context"), "confidence": ("confidence",)}


@dataclass(frozen=True)
class RecordedAnswers:
    replies: Mapping[UUID, list[Reply]]
    # The fields that some row of the file has.
    fields: frozenset[str]
    report: Recorded
    digest: str

    def log_of(self, query_id: UUID) -> list[Attempt]:
        return [Attempt(reply) for reply in self.replies.get(query_id) or [Reply(error=NO_ROW)]]

    def as_result(self, log: Sequence[Attempt]) -> list[Attempt]:
        """What the file doesn't record is not the assistant's failure, so a check of that ends in error."""
        log = [replace(one, checks=tuple(map(self._if_recorded, one.checks))) if one.misses else one for one in log]
        # Errors go first, since one at the end would mean that the asking was cut short.
        return sorted(log, key=lambda attempt: attempt.passed is not None)

    def _if_recorded(self, check: Check) -> Check:
        if check.passed is False and (needed := NEEDED_FIELDS.get(check.kind)) and self.fields.isdisjoint(needed):
            reason = f"The query checks the answer's {needed[0]}, and the file has no such column. Add it."
            return replace(check, passed=None, unsure=False, reason=reason)
        return check


class NoMatch(Exception):
    """Says why a row answers no query."""


def match_answers(
    rows: Sequence[AnswerRow], to_run: QuerySet[Revision], *, filename: str, notes: Notes
) -> RecordedAnswers:
    index, wanted = QueryIndex(notes), list(to_run.values_list("query_id", flat=True))
    replies: dict[UUID, list[Reply]] = defaultdict(list)
    unmatched = []
    for row in rows:
        try:
            for query_id in index.answered_by(row):
                replies[query_id].append(row.reply)
        except NoMatch as why:
            named = quoted(row.query) if row.query else f"id {quoted(row.id)}"
            unmatched.append(f"{row.place}, {named}: {why}")
    for query_id in wanted:
        spec = index.specs[query_id]
        if len(replies.get(query_id, ())) > MAX_ROWS_A_QUERY:
            raise Refused(f"{filename} has over {MAX_ROWS_A_QUERY} rows for {quoted(spec.title)}. Keep a sample.")
        if spec.scenario and query_id in replies:
            replies[query_id] = [Reply(error=NEEDS_ASSISTANT)]
    unanswered = [one_line(index.specs[query_id].title, 400) for query_id in wanted if query_id not in replies]
    report = Recorded(
        file=storable(filename),
        rows=len(rows),
        unmatched=len(unmatched),
        unmatched_rows=unmatched[:NAMES_KEPT],
        unanswered=len(unanswered),
        unanswered_queries=unanswered[:NAMES_KEPT],
    )
    fields = frozenset().union(*{row.given for row in rows})
    return RecordedAnswers(replies, fields, report, digest([repr(replies), sorted(fields)]))


class QueryIndex:
    """All of a namespace's queries, so that a row for one outside the run's tags is not called a stray."""

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self.specs = {
            pk: QuerySpec.model_validate(content) for pk, content in Query.objects.values_list("pk", "content")
        }
        self._by_id = {key: pk for pk, spec in self.specs.items() for key in (str(pk), spec.id) if key}
        self._by_text: dict[str, list[UUID]] = defaultdict(list)
        for pk, spec in self.specs.items():
            self._by_text[normalise(spec.query)].append(pk)

    def answered_by(self, row: AnswerRow) -> list[UUID]:
        """Several, where queries differ only in their checks."""
        found = self._by_its_id(row) or self._by_its_question(row)
        if not (running := [pk for pk in found if self.specs[pk].status in RUNS_NIGHTLY]):
            raise NoMatch(f"its query is {self.specs[found[0]].status}")
        return running

    def _by_its_id(self, row: AnswerRow) -> list[UUID]:
        if not (pk := self._by_id.get(row.id)):
            return []
        text = normalise(row.query)
        if text and text != normalise(self.specs[pk].query):
            # A log's own row numbers may happen to be ids of ours.
            if text in self._by_text:
                return []
            self._notes.add("Matched by id, though the row words the question otherwise", row.place)
        return [pk]

    def _by_its_question(self, row: AnswerRow) -> list[UUID]:
        if not (same_text := self._by_text.get(normalise(row.query))):
            raise NoMatch("no query has this text" if row.query else "no query has this id")
        said = _turns(row.history, "user")
        found = [pk for pk in same_text if _turns(self.specs[pk].messages, "user") == said]
        if not found:
            raise NoMatch("its history differs from the query's. Give the row the query's id, or its history")
        whole = _turns(row.history, "user", "assistant")
        # The assistant's side of a history differs from one call to the next, so it only breaks ties.
        found = [pk for pk in found if _turns(self.specs[pk].messages, "user", "assistant") == whole] or found
        given = _spelled(row.vars)
        exact = [pk for pk in found if _spelled(self.specs[pk].vars) == given]
        found = exact or [pk for pk in found if _agree(_spelled(self.specs[pk].vars), given)]
        if not found:
            raise NoMatch("its vars differ from the query's")
        if len({self.specs[pk].match_key for pk in found}) > 1:
            raise NoMatch("several queries ask this. Give the row an id, or the query's vars and history")
        return found


def _turns(history: Iterable[Message], *roles: str) -> list[str]:
    return [normalise(message.content) for message in history if message.role in roles]


def _spelled(variables: Mapping[str, Any]) -> dict[str, str]:
    """As text, since a spreadsheet can't tell 150 from "150"."""
    return {name: one if isinstance(one, str) else json.dumps(one, default=str) for name, one in variables.items()}


def _agree(ours: Mapping[str, str], theirs: Mapping[str, str]) -> bool:
    return all(ours[name] == theirs[name] for name in ours.keys() & theirs.keys())
