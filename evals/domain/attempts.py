"""An attempt: one reply, with the verdict of each check on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from pydantic import TypeAdapter

from evals.domain.replies import Reply
from facts import Finding

_LARGE = ("answer", "sources", "turns", "earlier", "checks", "notes")


class Dimension(StrEnum):
    FACTS = "facts"
    RETRIEVAL = "retrieval"
    CITATION = "citation"
    SAFETY = "safety"
    LIMITS = "limits"
    DIAGNOSIS = "diagnosis"
    CUSTOM = "custom"


class Reader(StrEnum):
    """Who decided a check."""

    RULES = "rules"
    MODEL = "model"
    JUDGE = "judge"
    PERSON = "person"


@dataclass(frozen=True, slots=True)
class JudgedBy:
    model: str
    prompt_version: int
    # What the verdict cost when it was first given.
    tokens: int


@dataclass(frozen=True, slots=True)
class Check:
    kind: str
    dimension: Dimension
    expected: str
    # None when it could not be graded, which is never a pass.
    passed: bool | None
    reason: str
    # Where in the answer the deciding words stand.
    span: tuple[int, int] | None = None
    # For a fact or warning: what the rules found, whatever a judge then said.
    finding: Finding | None = None
    judge: JudgedBy | None = None
    # False where the reply can't show it. It then has no verdict, and counts neither way.
    measured: bool = True
    # Nothing shows the answer to be right or wrong. `passed` is then False.
    unsure: bool = False
    # It turns on a value, unit, sign or code, so neither the model nor the judge may overrule it.
    firm: bool = False
    reader: Reader = Reader.RULES

    @property
    def name(self) -> str:
        """Identifies the check within its query, from one run to the next."""
        return f"{self.kind}: {self.expected}"

    @property
    def outcome(self) -> str:
        return _outcome(self.passed, self.unsure)


@dataclass(frozen=True, slots=True)
class Grounding:
    """Whether the sources support what an answer says."""

    # How many of its sentences make a claim.
    sentences: int
    # Where the unsupported ones stand in the answer.
    unsupported: tuple[tuple[int, int], ...] = ()
    # Those of them that the sources contradict.
    contradicted: tuple[tuple[int, int], ...] = ()


@dataclass(frozen=True, slots=True)
class Note:
    """On one turn of a conversation: what it was taken for, or what was wrong with it."""

    turn: int
    text: str
    # The kind of check that it failed.
    fault: str = ""


@dataclass(frozen=True, slots=True)
class Reviewed:
    passed: bool
    reason: str
    reviewer: str


@dataclass(frozen=True, slots=True)
class Attempt:
    reply: Reply
    checks: tuple[Check, ...] = ()
    review: Reviewed | None = None
    notes: tuple[Note, ...] = ()
    # None where it wasn't measured, as for sources that come without their text.
    grounding: Grounding | None = None

    @property
    def first_fault(self) -> Note | None:
        return next((note for note in self.notes if note.fault), None)

    @property
    def passed(self) -> bool | None:
        """None if there was no answer or no verdict."""
        return self.review.passed if self.review else self.graded_as

    @property
    def needs_model(self) -> bool:
        return any(check.passed is None and check.reader is Reader.MODEL for check in self.checks)

    @property
    def is_unsure(self) -> bool:
        """No check failed, one could not be settled, and no reviewer has settled it since."""
        return self.passed is False and not self.review and all(check.unsure for check in self.misses)

    @property
    def outcome(self) -> str:
        return _outcome(self.passed, self.is_unsure)

    @property
    def graded_as(self) -> bool | None:
        """The checks' verdict, whatever a reviewer then said. One failed check outranks another's error."""
        return None if self.reply.error else _all_passed(self.checks)

    @property
    def by_dimension(self) -> dict[str, bool | None]:
        dimensions = {check.dimension for check in self.checks}
        if self.passed:
            return dict.fromkeys(dimensions, True)
        if self.review and self.graded_as is not False:
            return {**dict.fromkeys(dimensions, True), Dimension.FACTS: False}
        return {name: _all_passed([check for check in self.checks if check.dimension == name]) for name in dimensions}

    @property
    def misses(self) -> list[Check]:
        """Why it failed, with a reviewer's reason as one more check."""
        missed = [] if self.passed else [check for check in self.checks if check.passed is False]
        if self.review and not self.review.passed:
            reason = f"{self.review.reviewer}: {self.review.reason}"
            missed.append(
                Check("review", Dimension.FACTS, "a reviewer's approval", False, reason, reader=Reader.PERSON)
            )
        return missed

    @property
    def error(self) -> str:
        if self.passed is not None:
            return ""
        ungraded = (check.reason for check in self.checks if check.passed is None and check.measured)
        return self.reply.error or next(ungraded, "The reply shows nothing that the query checks.")


def _all_passed(checks: Sequence[Check]) -> bool | None:
    has_verdict = has_error = has_unsure = False
    for check in checks:
        if not check.measured:
            continue
        if check.passed is None:
            has_error = True
        elif not check.passed:
            if not check.unsure:
                return False
            has_unsure = True
        has_verdict = True
    return not has_unsure if has_verdict and not has_error else None


def _outcome(passed: bool | None, unsure: bool) -> str:
    return "error" if passed is None else "passed" if passed else "unsure" if unsure else "failed"


_LOG = TypeAdapter(list[Attempt])
_REPLIES = TypeAdapter(list[Reply])


def dump_attempts(attempts: Sequence[Attempt]) -> list[dict[str, Any]]:
    """A large part that an earlier attempt has too is stored as that attempt's place in the log."""
    stored = _LOG.dump_python(list(attempts), mode="json", exclude_defaults=True)
    for place in range(len(stored) - 1, 0, -1):
        for name in _LARGE:
            if part := (holder := _holder(stored[place], name)).get(name):
                holder[name] = next((at for at in range(place) if _holder(stored[at], name).get(name) == part), part)
    return stored


def load_attempts(stored: Any) -> list[Attempt]:
    whole = stored[:1]
    for attempt in stored[1:]:
        whole.append({**attempt, "reply": {**attempt["reply"]}})
        for name in _LARGE:
            if isinstance(at := (holder := _holder(whole[-1], name)).get(name), int):
                holder[name] = _holder(whole[at], name)[name]
    return _LOG.validate_python(whole)


def load_replies(stored: list[dict[str, Any]]) -> list[Reply]:
    """From the `reply` of each attempt at the start of a stored log."""
    for reply in stored[1:]:
        for name in _LARGE:
            if isinstance(at := reply.get(name), int):
                reply[name] = stored[at][name]
    return _REPLIES.validate_python(stored)


def _holder(attempt: dict[str, Any], name: str) -> dict[str, Any]:
    return attempt if name in ("checks", "notes") else attempt["reply"]
