"""Reads JSON and YAML from outside, within limits, and says on which line a file is wrong."""

import io
import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from core.errors import Refused
from core.text import one_line

MAX_BYTES = 50 * 2**20
MAX_DEPTH = 50
# These limits count YAML with its aliases expanded, since later code walks the expanded form.
MAX_YAML_VALUES = 3_000_000
MAX_YAML_CHARS = 2 * MAX_BYTES


def read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Refused(f"Can't read {path}: {error.strerror}. Check the path.") from error
    check_size(data, filename=path.name)
    return data


def check_size(data: bytes, *, filename: str) -> None:
    if len(data) > MAX_BYTES:
        raise Refused(f"{filename} is over the limit of {MAX_BYTES // 2**20} MB. Split it into smaller files.")


def decode(data: bytes, *, filename: str) -> str:
    check_size(data, filename=filename)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Refused(f"{filename}, line {line}: this is not UTF-8 text. Save the file again as UTF-8.") from error


def lines_of(data: bytes, *, newline: str | None) -> Iterator[str]:
    """Of bytes that `decode` accepts. `io.StringIO` would hold four bytes for each character."""
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", newline=newline)


def load_structured(data: bytes, *, filename: str, as_typed: bool = False) -> Any:
    """JSON if the name ends in .json, else YAML. With `as_typed`, scalars come as `Typed` text."""
    parse = parse_json if filename.lower().endswith(".json") else parse_yaml
    return parse(decode(data, filename=filename), filename=filename, as_typed=as_typed)


class Typed(str):
    """An unquoted scalar as its author typed it (0042, 1.50, no), with the value that the format gives it."""

    value: Any

    @classmethod
    def of(cls, text: str, value: Any) -> "Typed":
        typed = cls(text)
        typed.value = value
        return typed


def parse_json(text: str, *, filename: str, as_typed: bool = False, line: int | None = None) -> Any:
    """`line` is the text's line number, if it is one line of a longer file."""
    place = f"{filename}, line {line}" if line else filename
    try:
        value = (_TYPED_JSON if as_typed else _JSON).decode(text)
    except json.JSONDecodeError as error:
        place = f"{filename}, line {line or error.lineno}, column {error.colno}"
        raise Refused(f"{place}: this is not valid JSON ({error.msg}). Correct it and try again.") from error
    except RecursionError as error:
        raise _too_deep(place) from error
    except ValueError as error:
        raise Refused(f"{place}: {error}") from error
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        holders = (item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list))
        if not (level := [inner for holder in holders for inner in holder]):
            return value
    raise _too_deep(place)


def parse_yaml(text: str, *, filename: str, as_typed: bool = False) -> Any:
    try:
        _measure_yaml(text, filename)
        return yaml.load(text, _TypedLoader if as_typed else _Loader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"{filename}, line {mark.line + 1}, column {mark.column + 1}" if mark else filename
        raise Refused(f"{place}: this is not valid YAML ({error.problem}). Correct it and try again.") from error
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise Refused(f"{filename}, line {line}: this is not valid YAML ({error.reason}). Remove it.") from error


def _too_deep(place: str) -> Refused:
    return Refused(f"{place}: values are nested more than {MAX_DEPTH} deep. Flatten them.")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"the key “{one_line(key, 60)}” stands twice in one object. Keep one.")
    return mapping


_JSON = json.JSONDecoder(object_pairs_hook=_without_repeats)
_TYPED_JSON = json.JSONDecoder(
    object_pairs_hook=_without_repeats,
    parse_int=lambda text: Typed.of(text, int(text)),
    parse_float=lambda text: Typed.of(text, float(text)),
)


def _measure_yaml(text: str, filename: str) -> None:
    """Check the limits on the stream of events, before anything is built."""
    values = chars = 0
    anchored: dict[str | None, tuple[int, int, int]] = {}
    opened: list[tuple[str | None, int, int]] = []
    deepest = [0]
    for event in yaml.parse(text, yaml.CSafeLoader):
        if isinstance(event, yaml.ScalarEvent):
            values, chars = values + 1, chars + len(event.value)
            anchored[event.anchor] = (1, len(event.value), 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            # An alias to a collection that is still open would be a cycle, so it counts as too deep.
            anchored[event.anchor] = (0, 0, MAX_DEPTH + 1)
            opened.append((event.anchor, values, chars))
            deepest.append(len(opened))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, values_before, chars_before), depth = opened.pop(), deepest.pop()
            anchored[anchor] = (values - values_before, chars - chars_before, depth - len(opened))
            deepest[-1] = max(deepest[-1], depth)
        elif isinstance(event, yaml.AliasEvent):
            more_values, more_chars, height = anchored.get(event.anchor, (0, 0, 0))
            values, chars = values + more_values, chars + more_chars
            deepest[-1] = max(deepest[-1], len(opened) + height)
        line = event.start_mark.line + 1 if event.start_mark else 1
        if deepest[-1] > MAX_DEPTH:
            raise _too_deep(f"{filename}, line {line}")
        if values > MAX_YAML_VALUES or chars > MAX_YAML_CHARS:
            raise Refused(
                f"{filename}, line {line}: with its aliases written out, the file is over the "
                f"limit of {MAX_YAML_VALUES:,} values or {MAX_YAML_CHARS:,} characters. Split it."
            )


class _Built(yaml.Node):
    """An item of a list, which has its value already."""


class _Loader(yaml.composer.Composer, yaml.CSafeLoader):
    def __init__(self, stream: str) -> None:
        yaml.CSafeLoader.__init__(self, stream)
        yaml.composer.Composer.__init__(self)
        # Inside an anchor or a `<<` merge, whose nodes are needed again.
        self._is_shared = False

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        """Builds each mapping of a list at once. A whole file's nodes would take fifty times the file's size."""
        event, was_shared = self.peek_event(), self._is_shared
        self._is_shared |= (
            bool(getattr(event, "anchor", None)) or getattr(index, "tag", "") == "tag:yaml.org,2002:merge"
        )
        node = super().compose_node(parent, index)
        is_shared, self._is_shared = self._is_shared, was_shared
        if isinstance(node, yaml.MappingNode) and parent and parent.tag == "tag:yaml.org,2002:seq" and not is_shared:
            return _Built(node.tag, self.construct_document(node), None, None)
        return node

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        if isinstance(node, _Built):
            return node.value
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError, OverflowError) as error:
            # PyYAML lets these through for such values as 2024-13-45 and `!!bool maybe`.
            problem = f"not a valid {node.tag.rpartition(':')[2]}; put it in quotes"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark) from error

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        # Check each node only once: after a `<<` merge, an overridden key appears twice.
        if hasattr(node, "is_flattened"):
            return
        vars(node)["is_flattened"] = True
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"the key “{one_line(key.value, 60)}” stands twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                # Every item of a list has the same keys, and one copy of each will do.
                key.value = sys.intern(key.value)
                seen.add(key.value)
        super().flatten_mapping(node)


class _TypedLoader(_Loader):
    def construct_text(self, node: yaml.ScalarNode) -> str:
        return str(self.construct_scalar(node))

    def construct_typed(self, node: yaml.ScalarNode) -> Typed:
        return Typed.of(node.value, _Loader.yaml_constructors[node.tag](self, node))


for _tag in ("int", "float", "bool"):
    _TypedLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", _TypedLoader.construct_typed)
for _tag in ("timestamp", "value"):
    _TypedLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", _TypedLoader.construct_text)
