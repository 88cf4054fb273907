"""Conditions on a reply's JSON. They are tested when the reply arrives, since the JSON itself is never stored."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from core.text import one_line, storable
from evals.domain.json_paths import WRONG_TYPE, Node, Search, TooCostly, nodes_of, parse_path

EXAMPLE = "route == 'manuals' or length(sources) >= `2`"
_KINDS: dict[type, str] = {dict: "an object", list: "a list"}


@dataclass(frozen=True, slots=True)
class TestedCondition:
    __test__ = False

    condition: str
    # None if it could not be tested.
    held: bool | None
    reason: str = ""


@lru_cache(maxsize=1024)
def parse_condition(condition: str) -> Node:
    """Raises ValueError."""
    try:
        tree = parse_path(condition, example=EXAMPLE)
    except ValueError as error:
        raise ValueError(f"“{one_line(condition, 80)}”: {error}") from None
    for node in nodes_of(tree):
        # `status != "error"` compares with a field named error, and so would hold for nearly every reply.
        if node["type"] == "comparator" and (right := node["children"][1])["type"] == "field":
            word = one_line(right["value"], 40)
            raise ValueError(
                f"“{one_line(condition, 80)}” compares with a field named {word}. Write a text as '{word}', "
                f"true, false or null in backticks, and a field as @.{word}"
            )
    return tree


def evaluate_conditions(
    conditions: Iterable[str], document: Any, clean: Callable[[str], str] = storable
) -> tuple[TestedCondition, ...]:
    """`clean` masks secrets first, or a series of conditions could spell one out."""
    if not (conditions := tuple(conditions)):
        return ()
    try:
        masked = _cleaned(document, clean)
    except RecursionError:
        return tuple(TestedCondition(one, None, "the reply is nested too deeply") for one in conditions)
    return tuple(TestedCondition(one, *_evaluate(parse_condition(one), masked)) for one in conditions)


def _evaluate(tree: Node, document: Any) -> tuple[bool | None, str]:
    search = Search()
    try:
        found = search.visit(tree, document)
        if found is False and tree["type"] == "comparator":
            return False, f"its left side is {_shown(search.visit(tree['children'][0], document))}"
    except TooCostly:
        return None, "it takes too many steps on this reply. Simplify it"
    except WRONG_TYPE:
        return False, "a value that it needs is missing from the reply, or is of another type"
    if isinstance(found, bool):
        return found, "it holds" if found else "it is false"
    if found is None:
        return False, "the reply has no such value"
    # JMESPath takes 0 for true, so `length(sources)` alone would always pass.
    return None, f"it gives {_shown(found)}, not true or false. Add a comparison, as in {EXAMPLE}"


def _shown(value: Any) -> str:
    return _KINDS.get(type(value)) or one_line(json.dumps(value, ensure_ascii=False, default=repr), 80)


def _cleaned(value: Any, clean: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {clean(str(key)): _cleaned(inner, clean) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_cleaned(inner, clean) for inner in value]
    if type(value) is int and (masked := clean(str(value))) != str(value):
        return masked
    return clean(value) if isinstance(value, str) else value
