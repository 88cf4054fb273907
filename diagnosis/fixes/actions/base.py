"""The base classes of fix actions, and helpers for drafting one.

An action names the values that it sets. Applying it, the backup and the rollback all follow from those values.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict

from core.errors import Refused
from diagnosis.findings import Findings, FoundChunk, MissedCheck
from diagnosis.manuals import Manuals
from diagnosis.models.fixes import Failure
from evals.domain.spec import QuerySpec, as_line
from knowledge.models import Chunk
from knowledge.search.corpus import IndexedChunk
from knowledge.tuning.schema import Tuning, differences
from knowledge.tuning.versions import change_tuning, current_tuning
from tenants.models import Namespace

# JSON values. A key must mean the same thing in every fix of the same action.
Values = dict[str, Any]
# Rows of: the part that changes, "-" or "+", and the line.
Diff = list[tuple[str, str, str]]


@dataclass(frozen=True)
class DiagnosedFailure:
    """What an action is drafted from."""

    failure: Failure
    spec: QuerySpec
    findings: Findings
    miss: MissedCheck


class Action(BaseModel):
    """One kind of fix. Its pydantic fields are stored as the fix's `details`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    # Stored as a fix's `proposed_action`, so never rename it.
    NAME: ClassVar[str]
    # The fields that a person may edit before approving.
    EDITABLE: ClassVar[tuple[str, ...]]
    # If true, implement `overlay`: the action is proposed only if a dry run shows a gain. If false, implement `covers`.
    HAS_DRY_RUN: ClassVar[bool] = True
    CHANGES_ANSWERS: ClassVar[bool] = True
    # It has no effect on an assistant without a prompt.
    NEEDS_PROMPT: ClassVar[bool] = False
    # Only a person can carry it out, whatever the target is.
    IS_MANUAL: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def draft(cls, failed: DiagnosedFailure, others: Sequence[DiagnosedFailure], manuals: Manuals) -> Iterator[Self]:
        """Candidates for the failure, likeliest first. `others` share a topic with it. May raise `Refused`."""

    @classmethod
    def topics(cls, failed: DiagnosedFailure) -> Sequence[str]:
        """For an action with no dry run: failures can share a fix only if they share one of these."""
        return ()

    @abstractmethod
    def describe(self, failed: DiagnosedFailure) -> str:
        """The fix's description, for the person who reviews it."""

    @abstractmethod
    def instruction(self) -> str:
        """How to make the change by hand, for an assistant that doesn't read our tuning."""

    @abstractmethod
    def diff(self) -> Diff:
        """What applying it would change now."""

    @abstractmethod
    def wanted(self) -> Values:
        """The values that it sets."""

    @abstractmethod
    def read(self) -> Values:
        """The current values under the keys of `wanted`. They become the backup."""

    @abstractmethod
    def write(self, values: Values, *, namespace: Namespace, actor: str, reason: str) -> None:
        """Called with `wanted` to apply the fix, and with the backup to roll it back."""

    def prepared(self, values: Values, *, namespace: Namespace) -> AbstractContextManager[None]:
        """Makes the calls to a model that `write` needs, so that its transaction doesn't wait for them."""
        return nullcontext()

    def basis(self) -> Any:
        """The data that an approval depends on. Keep it narrow, so that other fixes don't cancel the approval."""
        return self.read()

    def check(self) -> None:
        """Raises `Refused` if it doesn't fit the documents or the queries as they are."""

    def is_in_place(self, tuning: Tuning) -> bool:
        """True if applying it would change nothing. `tuning` is the current one."""
        return bool(self.wanted()) and not self.diff()

    def overlay(self, tuning: Tuning) -> dict[str, Any]:
        """For a dry run: the arguments of `Searcher.search_many` that make search behave as if it were applied."""
        raise NotImplementedError

    def covers(self, failed: DiagnosedFailure) -> bool:
        """For an action with no dry run: whether it is meant for this failure."""
        raise NotImplementedError

    @property
    def trigger(self) -> str:
        """The words that decide `reaches`, if it reaches only the queries that have them."""
        return ""

    def reaches(self, query: str) -> bool:
        """Whether it could change the answer to this query."""
        return self.CHANGES_ANSWERS

    def is_like(self, other: Self) -> bool:
        """True if a person who rejected one would reject the other too."""
        return self == other

    def indexed(self) -> Sequence[str]:
        """The texts that it adds to search. `leakage` checks that they repeat no query."""
        return ()

    def prompted(self) -> Sequence[str]:
        """The texts that may reach a prompt. `leakage` checks that they give away no expected fact."""
        return ()

    @property
    def details(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)


class ManualAction(Action):
    """An action that changes nothing here. A person carries it out."""

    HAS_DRY_RUN = False
    IS_MANUAL = True

    def diff(self) -> Diff:
        return []

    def wanted(self) -> Values:
        return {}

    def read(self) -> Values:
        return {}

    def write(self, values: Values, *, namespace: Namespace, actor: str, reason: str) -> None:
        """Nothing of ours changes."""


class TuningAction(Action):
    """An action that changes the tuning. It gets its diff, dry run, backup and rollback from two methods."""

    @abstractmethod
    def read_in(self, tuning: Tuning) -> Values:
        """The values that this tuning has under the keys of `wanted`."""

    @abstractmethod
    def put(self, values: Values, tuning: Tuning) -> Tuning:
        """A copy of the tuning with these values set."""

    def read(self) -> Values:
        return self.read_in(current_tuning().tuning)

    def write(self, values: Values, *, namespace: Namespace, actor: str, reason: str) -> None:
        version, tuning = current_tuning()
        changed = self.put(values, tuning)
        change_tuning(namespace=namespace, tuning=changed, expected_version=version, actor=actor, reason=reason)

    def diff(self) -> Diff:
        tuning = current_tuning().tuning
        return differences(tuning, self.put(self.wanted(), tuning))

    def is_in_place(self, tuning: Tuning) -> bool:
        return self.put(self.wanted(), tuning) == tuning

    def overlay(self, tuning: Tuning) -> dict[str, Any]:
        return {"tuning": self.put(self.wanted(), tuning)}


def stating_chunk(failed: DiagnosedFailure, manuals: Manuals) -> tuple[FoundChunk, IndexedChunk]:
    """The chunk that states what the answer missed."""
    for place in failed.miss.stated_in:
        for chunk in manuals.chunks([place.chunk_id]):
            return place, chunk
    raise Refused("No passage in search states it. Diagnose again.")


def current_chunk(chunk_id: str) -> Chunk | None:
    return Chunk.objects.filter(is_current=True, chunk_id=chunk_id).first()


def require_chunk(chunk_id: str) -> Chunk:
    if chunk := current_chunk(chunk_id):
        return chunk
    raise Refused(f"The chunk {chunk_id} is no longer in search. Diagnose again.")


def last_heading(title: str) -> str:
    return title.rpartition(" > ")[2]


def distinctive_words(text: str, failed: DiagnosedFailure, manuals: Manuals, *, most: int) -> list[str]:
    """The text's `most` rarest words, in order. Words of the query's expected facts are left out."""
    terms = [term for term in manuals.terms(text) if term.word.isalpha() and len(term.word) > 1]
    expected = " ".join(map(as_line, (*failed.spec.expected_facts, *failed.spec.required_warnings)))
    taken = manuals.held(terms, expected)
    free = [term for term in terms if term not in taken]
    manuals.corpus.look_up(key for term in free for key in term.keys)
    rarest = sorted(free, key=lambda term: manuals.corpus.holders(term.keys))[:most]
    return [term.word for term in free if term in rarest]
