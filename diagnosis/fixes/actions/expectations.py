"""The action on queries: correct an expected fact to what the manual says."""

from collections.abc import Iterator, Sequence
from typing import Any, Self
from uuid import UUID

import facts
from core.errors import Refused
from diagnosis.fixes.actions.base import Action, DiagnosedFailure, Diff, Values, current_chunk, require_chunk
from diagnosis.manuals import Manuals
from evals.domain.spec import Line, as_line
from evals.models import Query
from evals.queries.store import save_queries
from knowledge.fact_locations import headed, read
from tenants.models import Namespace

LISTS = ("expected_facts", "required_warnings")


class UpdateExpectedFacts(Action):
    NAME = "update_expected_facts"
    EDITABLE = ("new_fact",)
    HAS_DRY_RUN = CHANGES_ANSWERS = False

    query_ids: tuple[UUID, ...]
    old_fact: str | tuple[str, ...]
    new_fact: Line
    chunk_id: str
    quote: str

    @classmethod
    def draft(cls, failed: DiagnosedFailure, others: Sequence[DiagnosedFailure], manuals: Manuals) -> Iterator[Self]:
        if not failed.miss.other_values:
            raise Refused("The manual gives no other value to take. Edit the query on its page.")
        listed = [fact for name in LISTS for fact in getattr(failed.spec, name)]
        old = next((fact for fact in listed if as_line(fact) == failed.miss.expected), None)
        if old is None:
            raise Refused("The reference answer disagrees with the manual. Edit it on the query's page.")
        other = failed.miss.other_values[0]
        alike = tuple(one.failure.query_id for one in others if _correction(one) == _correction(failed))
        place = other.place
        yield cls(query_ids=alike, old_fact=old, new_fact=other.as_fact, chunk_id=place.chunk_id, quote=place.quote)

    @classmethod
    def topics(cls, failed: DiagnosedFailure) -> Sequence[str]:
        return [failed.miss.expected]

    def covers(self, failed: DiagnosedFailure) -> bool:
        return failed.failure.query_id in self.query_ids

    def is_like(self, other: Self) -> bool:
        is_same = (self.old_fact, self.new_fact, self.chunk_id) == (other.old_fact, other.new_fact, other.chunk_id)
        return is_same and not set(self.query_ids).isdisjoint(other.query_ids)

    def describe(self, failed: DiagnosedFailure) -> str:
        place = failed.miss.other_values[0].place
        return f"The query expects “{as_line(self.old_fact)}”, but {place.name} says: “{self.quote}”"

    def instruction(self) -> str:
        return ""

    def _queries(self) -> list[Query]:
        return list(Query.objects.filter(pk__in=self.query_ids))

    def _key(self, query_id: UUID) -> str:
        return f"{query_id} {as_line(self.old_fact)}"

    def _current_fact(self, query: Query) -> str | tuple[str, ...] | None:
        listed = [fact for name in LISTS for fact in getattr(query.spec, name)]
        return next((fact for fact in (self.old_fact, self.new_fact) if fact in listed), None)

    def wanted(self) -> Values:
        return {self._key(query_id): self.new_fact for query_id in self.query_ids}

    def read(self) -> Values:
        return {self._key(query.pk): self._current_fact(query) for query in self._queries()}

    def write(self, values: Values, *, namespace: Namespace, actor: str, reason: str) -> None:
        edits = []
        for query in self._queries():
            if fact := values.get(self._key(query.pk)):
                held, spec = self._current_fact(query), query.spec
                lists = {name: [fact if one == held else one for one in getattr(spec, name)] for name in LISTS}
                edits.append((query, spec.changed(**lists)))
        save_queries(namespace=namespace, edits=edits, actor=actor, note=reason)

    def diff(self) -> Diff:
        changed = [query for query in self._queries() if self._current_fact(query) == self.old_fact]
        lines = (("-", as_line(self.old_fact)), ("+", self.new_fact))
        return [(str(query), sign, line) for query in changed for sign, line in lines]

    def basis(self) -> Any:
        return [
            [query.fingerprint for query in self._queries()],
            (chunk := current_chunk(self.chunk_id)) and chunk.digest,
        ]

    def check(self) -> None:
        chunk = require_chunk(self.chunk_id)
        if not facts.check_fact(self.new_fact, read(headed(chunk.title, chunk.text))).met:
            raise Refused(f"The manual doesn't state “{self.new_fact}”. Use its own words: “{self.quote}”")
        queries = self._queries()
        if len(queries) < len(self.query_ids) or any(self._current_fact(query) != self.old_fact for query in queries):
            raise Refused(f"A query no longer expects “{as_line(self.old_fact)}”. Run and diagnose again.")


def _correction(failed: DiagnosedFailure) -> list[tuple[str, str, str]]:
    return [(failed.miss.expected, other.as_fact, other.place.chunk_id) for other in failed.miss.other_values[:1]]
