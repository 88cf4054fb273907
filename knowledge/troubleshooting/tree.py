"""A diagnostic template's content: checks whose findings lead to further checks and at last to causes. No Django."""

import math
import operator
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from core.text import one_line, storable

_SIGNS = {">=": operator.ge, "<=": operator.le, "!=": operator.ne, ">": operator.gt, "<": operator.lt, "=": operator.eq}
_SPELLINGS = {"≥": ">=", "≤": "<=", "≠": "!=", "==": "="}
_CONDITION = re.compile(r"([^<>=!≥≤≠]+)(>=|<=|!=|==|[<>=≥≤≠])([^<>=]+)")


MAX_NODES = 500
MAX_PATHS = 1000
MAX_CHECKS_ON_PATH = 40
MAX_FINDINGS = 30
MAX_SYMPTOMS = 50
MAX_TEXT_CHARS = 2000
MAX_NAME_CHARS = 200

_TIDY = BeforeValidator(lambda text: " ".join(storable(text).split()) if isinstance(text, str) else text)
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_CHARS), _TIDY]
Text = Annotated[str, Field(max_length=MAX_TEXT_CHARS), _TIDY]
Words = Annotated[str, Field(min_length=1, max_length=MAX_TEXT_CHARS), _TIDY]


@dataclass(frozen=True)
class Condition:
    """A condition on telemetry, such as `coolant_c > 100`."""

    key: str
    sign: str
    value: str

    @classmethod
    def read(cls, text: str) -> Self:
        if not (found := _CONDITION.fullmatch(text.strip())):
            raise ValueError(f"“{one_line(text, 60)}” is no condition. Write one as “coolant_c > 100”.")
        condition = cls(found[1].strip(), _SPELLINGS.get(found[2], found[2]), found[3].strip())
        if condition.sign not in ("=", "!=") and _number(condition.value) is None:
            raise ValueError(f"“{one_line(text, 60)}” needs a plain number, such as 12.5, after {condition.sign}.")
        return condition

    def __str__(self) -> str:
        return f"{self.key} {self.sign} {self.value}"

    def holds(self, telemetry: Mapping[str, Any]) -> bool | None:
        """None if the telemetry doesn't say."""
        if (given := telemetry.get(self.key)) is None:
            return None
        reading, bound = _number(str(given)), _number(self.value)
        if reading is not None and bound is not None:
            return bool(_SIGNS[self.sign](reading, bound))
        if self.sign in ("=", "!="):
            return bool(_SIGNS[self.sign](str(given).casefold(), self.value.casefold()))
        return None

    def example(self) -> float | str:
        """A reading that meets it."""
        if (bound := _number(self.value)) is None:
            return self.value if self.sign == "=" else f"not {self.value}"
        step = min(abs(bound) / 20, 1) or 1
        return round(bound + {">": step, "!=": step, "<": -step}.get(self.sign, 0), 12)


class _Frozen(BaseModel):
    # Every command imports this module with the tables, and few use it.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Branch(_Frozen):
    finding: Words
    then: Name


class Node(_Frozen):
    """Either a check with its findings, or a cause with its repair."""

    id: Name
    check: Text = ""
    findings: tuple[Branch, ...] = Field((), max_length=MAX_FINDINGS)
    cause: Text = ""
    repair: Text = ""

    def __str__(self) -> str:
        text = one_line(self.check or self.cause, 60)
        return f"“{self.id}” ({text})" if text else f"“{self.id}”"

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if bool(self.check) == bool(self.cause or self.repair) or not (self.check or self.cause):
            raise ValueError(f"{self} must be either a check with findings, or a cause with its repair.")
        if self.check and not self.findings:
            raise ValueError(f"The check {self} leads nowhere. Give it a finding.")
        if self.cause and self.findings:
            raise ValueError(f"The cause {self} has findings. Make it a check, or remove them.")
        if twice := _repeated([branch.finding.casefold().rstrip(".") for branch in self.findings]):
            raise ValueError(f"The check {self} has the finding “{one_line(twice, 60)}” twice. Keep one.")
        return self


@dataclass(frozen=True)
class PathStep:
    check: str
    finding: str
    # Causes that were possible before the finding and are not after it.
    rules_out: tuple[str, ...]


@dataclass(frozen=True)
class Path:
    steps: tuple[PathStep, ...]
    cause: str
    repair: str


class Tree(_Frozen):
    """It begins at its first node. Several findings may lead to one node."""

    name: Name = Field(description="What a diagnostic query calls its `path`.")
    symptoms: tuple[Words, ...] = Field(min_length=1, max_length=MAX_SYMPTOMS)
    telemetry: tuple[Annotated[Words, AfterValidator(lambda text: str(Condition.read(text)))], ...] = Field(
        (), max_length=MAX_SYMPTOMS
    )
    source: Text = ""
    nodes: tuple[Node, ...] = Field(min_length=1, max_length=MAX_NODES)

    @property
    def start(self) -> Node:
        return self.nodes[0]

    @cached_property
    def by_id(self) -> dict[str, Node]:
        return {node.id: node for node in self.nodes}

    @cached_property
    def conditions(self) -> list[Condition]:
        return [Condition.read(text) for text in self.telemetry]

    def candidates(self, node: Node) -> tuple[str, ...]:
        """The causes that are still possible at a node."""
        return self._causes[node.id]

    def paths(self) -> list[Path]:
        return list(self._paths(self.start, ()))

    def _paths(self, node: Node, steps: tuple[PathStep, ...]) -> Iterator[Path]:
        if node.cause:
            yield Path(steps, node.cause, node.repair)
        for branch in node.findings:
            left = set(self._causes[branch.then])
            step = PathStep(node.check, branch.finding, tuple(one for one in self.candidates(node) if one not in left))
            yield from self._paths(self.by_id[branch.then], (*steps, step))

    def _bottom_up(self) -> list[Node]:
        graph = {node.id: [branch.then for branch in node.findings] for node in self.nodes}
        try:
            return [self.by_id[key] for key in TopologicalSorter(graph).static_order()]
        except CycleError as error:
            circle = " → ".join(str(self.by_id[key]) for key in reversed(error.args[1][-10:]))
            raise ValueError(f"These checks form a cycle: {circle}. Let one of them lead to a cause.") from None

    @cached_property
    def _causes(self) -> dict[str, tuple[str, ...]]:
        causes: dict[str, tuple[str, ...]] = {}
        for node in self._bottom_up():
            below = dict.fromkeys(cause for branch in node.findings for cause in causes[branch.then])
            causes[node.id] = tuple(below) or (node.cause,)
        return causes

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if twice := _repeated([node.id for node in self.nodes]):
            raise ValueError(f"Two nodes are called “{twice}”. Rename one.")
        for node in self.nodes:
            for branch in node.findings:
                if branch.then not in self.by_id:
                    raise ValueError(
                        f"The finding “{one_line(branch.finding, 60)}” of {node} is a dangling branch: "
                        f"there is no node “{branch.then}”. Add it, or correct the name."
                    )
        # Counted, not listed: shared nodes let a small tree have billions of paths.
        paths: dict[str, int] = {}
        depth: dict[str, int] = {}
        for node in self._bottom_up():
            paths[node.id] = sum(paths[branch.then] for branch in node.findings) or 1
            depth[node.id] = max((depth[branch.then] + 1 for branch in node.findings), default=0)
        led_to = {branch.then for node in self.nodes for branch in node.findings}
        if stray := next((node for node in self.nodes[1:] if node.id not in led_to), None):
            raise ValueError(f"No finding leads to {stray}. Add one that does, or remove it.")
        if paths[self.start.id] > MAX_PATHS:
            raise ValueError(f"It is over the limit of {MAX_PATHS:,} paths. Split it by symptom.")
        if depth[self.start.id] > MAX_CHECKS_ON_PATH:
            raise ValueError(f"A path is over the limit of {MAX_CHECKS_ON_PATH} checks. Split it by symptom.")
        return self


def example_telemetry(conditions: list[Condition]) -> dict[str, float | str]:
    """Readings that meet all the conditions, as far as any do."""
    telemetry: dict[str, float | str] = {}
    for key in dict.fromkeys(condition.key for condition in conditions):
        own = [condition for condition in conditions if condition.key == key]
        tries = [condition.example() for condition in own]
        if bounds := [bound for condition in own if (bound := _number(condition.value)) is not None]:
            tries.append((min(bounds) + max(bounds)) / 2)
        telemetry[key] = max(tries, key=lambda reading: sum(bool(one.holds({key: reading})) for one in own))
    return telemetry


def _number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _repeated(texts: list[str]) -> str:
    return next((text for text, count in Counter(texts).items() if count > 1), "")
