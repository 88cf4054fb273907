"""What an action is. It names the values that it sets; applying, backup and undoing follow from those."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict

from diagnosis.causes.findings import Findings, Miss
from diagnosis.causes.manuals import Manuals
from diagnosis.fixes.terms import Failure
from evals.queries.spec import QuerySpec
from knowledge.tuning.document import Tuning
from knowledge.tuning.lines import differences
from knowledge.tuning.versions import change_tuning, current_tuning
from tenants.models import Namespace

# JSON, by a key that means the same thing in every fix of that action.
Values = dict[str, Any]
# What it is part of, "-" or "+", and the line.
Diff = list[tuple[str, str, str]]


@dataclass(frozen=True)
class Case:
    """A diagnosed failure, as an action is drafted from it."""

    failure: Failure
    spec: QuerySpec
    findings: Findings
    miss: Miss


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
    def draft(cls, case: Case, others: Sequence[Case], manuals: Manuals) -> Iterator[Self]:
        """Candidates for `case`, likeliest first. `others` have the same root cause. May raise `Refused`."""
        raise NotImplementedError

    def describe(self, case: Case) -> str:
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

    def covers(self, case: Case) -> bool:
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
