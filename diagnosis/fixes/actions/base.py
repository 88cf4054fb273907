"""What an action is. It names the values that it sets; applying, backup and undoing follow from those."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict

from core.errors import Refused
from diagnosis.findings import Findings, MissedCheck, Place
from diagnosis.fixes.status import Failure
from diagnosis.manuals import Manuals
from evals.queries.spec import QuerySpec, as_line
from knowledge.search.corpus import IndexedChunk
from knowledge.tuning.schema import Tuning, differences
from knowledge.tuning.versions import change_tuning, current_tuning
from tenants.models import Namespace

# PART What an action is. It names the values that it sets; applying, backup and undoing follow from those.

# JSON, by a key that means the same thing in every fix of that action.
Values = dict[str, Any]
# What it is part of, "-" or "+", and the line.
Diff = list[tuple[str, str, str]]


@dataclass(frozen=True)
class DiagnosedFailure:
    """A diagnosed failure, as an action is drafted from it."""

    failure: Failure
    spec: QuerySpec
    findings: Findings
    miss: MissedCheck


class Action(BaseModel):
    """Its fields are a fix's `details`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    NAME: ClassVar[str]
    # The fields that a person may change.
    EDITABLE: ClassVar[tuple[str, ...]]
    # Whether search can try it, and whether it can change an answer at all.
    IS_TRIED: ClassVar[bool] = True
    CHANGES_ANSWERS: ClassVar[bool] = True

    @classmethod
    def draft(cls, case: DiagnosedFailure, others: Sequence[DiagnosedFailure], manuals: Manuals) -> Iterator[Self]:
        """Candidates for `case`, likeliest first. `others` have the same root cause. May raise `Refused`."""
        raise NotImplementedError

    def describe(self, case: DiagnosedFailure) -> str:
        raise NotImplementedError

    def instruction(self) -> str:
        """For an assistant that it doesn't reach by itself."""
        raise NotImplementedError

    def diff(self) -> Diff:
        raise NotImplementedError

    def wanted(self) -> Values:
        raise NotImplementedError

    def read(self) -> Values:
        """What stands now where it would write."""
        raise NotImplementedError

    def write(self, values: Values, *, namespace: Namespace, actor: str, reason: str) -> None:
        """Applies with `wanted`, and undoes with what `read` gave before."""
        raise NotImplementedError

    def basis(self) -> Any:
        """All that an approval rests on, and no more, so that other fixes leave it standing."""
        return self.read()

    def check(self) -> None:
        """Raises `Refused` if it doesn't fit the documents or the queries as they are."""

    def overlay(self) -> dict[str, Any]:
        """The arguments that make a search try it."""
        raise NotImplementedError

    def covers(self, case: DiagnosedFailure) -> bool:
        """For an action that search can't try: whether it is meant for this failure."""
        raise NotImplementedError

    def reaches(self, query: str) -> bool:
        """Whether it could change the answer to this query."""
        return self.CHANGES_ANSWERS

    def is_like(self, other: Self) -> bool:
        """Whether a person who rejected one would not want to see the other."""
        return self == other

    def indexed(self) -> Sequence[str]:
        """The texts that it gives to search."""
        return ()

    def prompted(self) -> Sequence[str]:
        """The texts that may reach a prompt."""
        return ()

    @property
    def details(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)


class TuningAction(Action):
    def read_in(self, tuning: Tuning) -> Values:
        raise NotImplementedError

    def put(self, values: Values, tuning: Tuning) -> Tuning:
        raise NotImplementedError

    def read(self) -> Values:
        return self.read_in(current_tuning().tuning)

    def write(self, values: Values, *, namespace: Namespace, actor: str, reason: str) -> None:
        version, tuning = current_tuning()
        changed = self.put(values, tuning)
        change_tuning(namespace=namespace, tuning=changed, expected_version=version, actor=actor, reason=reason)

    def diff(self) -> Diff:
        tuning = current_tuning().tuning
        return differences(tuning, self.put(self.wanted(), tuning))

    def overlay(self) -> dict[str, Any]:
        return {"tuning": self.put(self.wanted(), current_tuning().tuning)}


# PART Picks the manual's words for a passage, leaving out those of the query's expected facts.


def home(case: DiagnosedFailure, manuals: Manuals) -> tuple[Place, IndexedChunk]:
    """The chunk that states what the answer missed."""
    for place in case.miss.stated_in:
        for chunk in manuals.chunks([place.chunk_id]):
            return place, chunk
    raise Refused("No passage in search states it. Diagnose again.")


def last_heading(title: str) -> str:
    return title.rpartition(" > ")[2]


def telling_words(text: str, case: DiagnosedFailure, manuals: Manuals, *, most: int) -> list[str]:
    """The `most` rarest in the manuals, in the text's order."""
    terms = [term for term in manuals.terms(text) if term.word.isalpha() and len(term.word) > 1]
    expected = " ".join(map(as_line, (*case.spec.expected_facts, *case.spec.required_warnings)))
    taken, corpus = manuals.held(terms, expected), manuals.corpus
    free = [term for term in terms if term not in taken]
    rarest = sorted(free, key=lambda term: int((corpus.bodies.frequency(term.keys) > 0).sum()))[:most]
    return [term.word for term in free if term in rarest]
