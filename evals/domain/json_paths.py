"""Runs a tenant's JMESPath within a budget, since a short expression can double its data at each step."""

from collections.abc import Callable, Iterator
from itertools import zip_longest
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions, signature
from jmespath.visitor import Options, TreeInterpreter

Finder = Callable[[Any], Any]
Node = dict[str, Any]

# A step is one node of the expression visited, one value touched, or this many characters.
MAX_STEPS = 500_000
CHARS_IN_A_STEP = 16
# These functions look no deeper than the top of their arguments.
_SHALLOW = frozenset({"length", "type", "not_null", "keys", "values", "to_array", "merge", "zip", "map", "reverse"})
WRONG_TYPE = (ValueError, TypeError, OverflowError, RecursionError)


class TooCostly(Exception):
    pass


class _Functions(Functions):
    @signature({"types": ["array", "null"]}, {"types": ["array", "null"]})
    def _func_zip(self, first: list[Any] | None, second: list[Any] | None) -> list[list[Any]]:
        """Pairs up parallel lists. The shorter one is filled with nulls."""
        return [list(pair) for pair in zip_longest(first or (), second or ())]


_FUNCTIONS = _Functions()
_OPTIONS = Options(custom_functions=_FUNCTIONS)


class Search(TreeInterpreter):
    """`visit(tree, document)` raises `TooCostly` once its steps are spent. Work is paid for before it is done."""

    def __init__(self) -> None:
        super().__init__(_OPTIONS)
        self._left = MAX_STEPS

    def visit(self, node: Any, value: Any) -> Any:
        found = _VISITS[node["type"]](self, node, value)
        self._left -= 1 + len(found) if type(found) in (list, dict) else 1
        if self._left < 0:
            raise TooCostly
        return found

    def visit_comparator(self, node: Any, value: Any) -> Any:
        sides = [self.visit(child, value) for child in node["children"]]
        # A comparison with a single value ends at once, however large the other side is.
        if type(sides[0]) is type(sides[1]):
            self._pay_for_all_of(sides)
        settled: Any = {**node, "children": [_literal(side) for side in sides]}
        return super().visit_comparator(settled, value)

    def visit_flatten(self, node: Any, value: Any) -> Any:
        if not isinstance(base := self.visit(node["children"][0], value), list):
            return None
        self._pay(sum(len(item) for item in base if isinstance(item, list)))
        return [inner for item in base for inner in (item if isinstance(item, list) else [item])]

    def visit_function_expression(self, node: Any, value: Any) -> Any:
        name, arguments = node["value"], [self.visit(child, value) for child in node["children"]]
        if name in _SHALLOW:
            self._pay(sum(len(one) for one in arguments if isinstance(one, str)) // CHARS_IN_A_STEP)
        else:
            self._pay_for_all_of(arguments)
        if name == "join" and len(arguments) == 2:
            self._pay(len(arguments[0]) * len(arguments[1]) // CHARS_IN_A_STEP)
        return _FUNCTIONS.call_function(name, arguments)

    def _pay_for_all_of(self, values: list[Any]) -> None:
        waiting = list(values)
        while waiting:
            value = waiting.pop()
            if isinstance(value, str):
                self._pay(len(value) // CHARS_IN_A_STEP)
            elif isinstance(value, list | dict):
                self._pay(len(value))
                waiting += [*value, *value.values()] if isinstance(value, dict) else value
            elif isinstance(value, int):
                self._pay(value.bit_length() // CHARS_IN_A_STEP)

    def _pay(self, steps: int) -> None:
        self._left -= steps
        if self._left < 0:
            raise TooCostly


_VISITS = {name.removeprefix("visit_"): getattr(Search, name) for name in dir(Search) if name.startswith("visit_")}


def parse_path(path: str, *, example: str = "data.answer or choices[0].message.content") -> Node:
    """Raises ValueError. An unknown function is refused now; JMESPath would notice only when a reply reached it."""
    try:
        tree: Any = jmespath.compile(path).parsed
        calls = [node for node in nodes_of(tree) if node["type"] == "function_expression"]
    except (JMESPathError, RecursionError):
        raise ValueError(f"is not a valid JMESPath; write it like {example}") from None
    for call in calls:
        if call["value"] not in _Functions.FUNCTION_TABLE:
            raise ValueError(f"JMESPath has no function {call['value']}()")
    return tree


def compile_path(path: str | None) -> Finder:
    """The finder gives None where nothing matches, or where a function meets a value of the wrong type."""
    if path is None:
        return lambda _: None
    tree = parse_path(path)
    if tree["type"] == "field":
        return lambda document: document.get(tree["value"]) if isinstance(document, dict) else None
    needed = _first_keys(tree)

    def find(document: Any) -> Any:
        if needed and isinstance(document, dict) and needed.isdisjoint(document):
            return None
        try:
            return Search().visit(tree, document)
        except WRONG_TYPE:
            return None

    return find


def _first_keys(node: Node) -> frozenset[str]:
    """The path finds nothing in an object that has none of these keys. Empty if that is not known."""
    match node["type"], node["children"]:
        case "field", _:
            return frozenset([node["value"]])
        case "subexpression" | "index_expression", [first, *rest] if all(map(_keeps_null, rest)):
            return _first_keys(first)
        case "or_expression", sides if all(keys := [_first_keys(side) for side in sides]):
            return frozenset().union(*keys)
    return frozenset()


def _keeps_null(node: Node) -> bool:
    return all(inner["type"] in ("field", "index", "index_expression") for inner in nodes_of(node))


def nodes_of(node: Any) -> Iterator[Node]:
    if isinstance(node, dict):
        yield node
        for child in node["children"]:
            yield from nodes_of(child)


def _literal(value: Any) -> Node:
    return {"type": "literal", "value": value, "children": []}
