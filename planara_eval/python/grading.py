"""Grades one answer, with no database and no settings."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from planara_eval.python.client import as_json, request

Outcome = Literal["passed", "failed", "unsure", "error"]


@dataclass(frozen=True)
class CheckResult:
    """True only if it passed."""

    kind: str
    expected: str
    outcome: Outcome | Literal["not_measured"]
    reason: str
    # "rules" or "model".
    reader: str
    # The words of the answer that decided it, and where they stand.
    quote: str
    span: tuple[int, int] | None

    def __bool__(self) -> bool:
        return self.outcome == "passed"


@dataclass(frozen=True, repr=False)
class Grade:
    """True only if it passed. Printed, it shows each check's evidence."""

    outcome: Outcome
    checks: tuple[CheckResult, ...]
    answer: str
    # Why the outcome is "error".
    error: str
    _report: str = field(compare=False)

    @classmethod
    def from_json(cls, given: dict[str, Any]) -> Self:
        checks = (CheckResult(**one | {"span": one["span"] and tuple(one["span"])}) for one in given["checks"])
        return cls(given["outcome"], tuple(checks), given["answer"], given["error"], given["report"])

    def __bool__(self) -> bool:
        return self.outcome == "passed"

    def __repr__(self) -> str:
        return self._report


def grade(
    answer: str,
    *,
    query: str = "",
    sources: Any = None,
    context: Any = None,
    latency_ms: float | None = None,
    confidence: float | None = None,
    **checks: Any,
) -> Grade:
    """Grades an answer by the fact rules and the entailment model, as a run does.

    `checks` are the fields of a query, such as `expected_facts=["3 bolts"]`. `sources` are names, or objects such as
    `{"title": ..., "text": ...}`; `context` is for bare passages. Raises TypeError or ValueError for bad input.
    """
    if not isinstance(answer, str):
        raise TypeError(f"answer must be a str, not {type(answer).__name__}.")
    reply = {"answer": answer, "sources": sources, "context": context}
    reply |= {"latency_ms": latency_ms, "confidence": confidence}
    fields = {name: _checked(name, value) for name, value in {"query": query, **checks}.items()}
    return Grade.from_json(request("grade", fields=fields, given=as_json(reply)))


def _checked(name: str, value: Any) -> Any:
    def listed(part: Any) -> Any:
        if isinstance(part, set | frozenset):
            return sorted(part, key=str)
        if hasattr(part, "tolist"):
            return part.tolist()
        raise TypeError(f"can't hold a {type(part).__name__}. Give it texts, numbers, lists or dicts")

    try:
        # NaN is an empty cell in pandas. It must not become the fact “nan”.
        return json.loads(json.dumps(value, default=listed, allow_nan=False))
    except TypeError as error:
        raise TypeError(f"{name} {error}.") from None
    except ValueError:
        raise ValueError(f"{name} holds NaN, infinity or itself. For no value, give None.") from None
