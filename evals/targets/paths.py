"""JMESPaths into a reply, checked and compiled once."""

from collections.abc import Callable
from itertools import zip_longest
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions, signature
from jmespath.visitor import Options, TreeInterpreter

Finder = Callable[[Any], Any]


class _Functions(Functions):
    @signature({"types": ["array", "null"]}, {"types": ["array", "null"]})
    def _func_zip(self, first: list[Any] | None, second: list[Any] | None) -> list[list[Any]]:
        """Pairs up parallel lists. The shorter one is filled with nulls."""
        return [list(pair) for pair in zip_longest(first or (), second or ())]


def compile_path(path: str | None) -> Finder:
    """The finder gives None where nothing matches, or where a function meets a value of the wrong type."""
    if path is None:
        return lambda _: None
    try:
        tree = jmespath.compile(path).parsed
        _check_functions(tree)
    except (JMESPathError, RecursionError):
        raise ValueError("is not a valid JMESPath; write it like data.answer or choices[0].message.content") from None
    interpreter = TreeInterpreter(Options(custom_functions=_Functions()))

    def find(document: Any) -> Any:
        try:
            return interpreter.visit(tree, document)
        except (ValueError, TypeError, OverflowError, RecursionError):
            return None

    return find


def _check_functions(node: Any) -> None:
    """The library would notice only once a reply reached the call."""
    if not isinstance(node, dict):
        return
    if node["type"] == "function_expression" and node["value"] not in _Functions.FUNCTION_TABLE:
        raise ValueError(f"JMESPath has no function {node['value']}()")
    for child in node["children"]:
        _check_functions(child)
