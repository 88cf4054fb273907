"""JSON, JSON Lines and YAML."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import filterfalse
from typing import Any

import yaml
from pydantic_core import from_json

from core.errors import Refused
from core.parsing import decode, lines_of, load_structured, parse_json
from evals.queries.formats import columns, deepeval, promptfoo
from evals.queries.formats.base import Format, Notes, RawRow, check_rows, drained, listed

# A chat model puts a Markdown code fence around the file that it writes.
_FENCED = re.compile(rb"((?:\xef\xbb\xbf)?\s*)```\w*[ \t]*([\r\n].*[\r\n])```\s*", re.DOTALL)
_TOP_LEVEL_KEY = re.compile(rb"\n(?=[^\s#-])")
_DASH = re.compile(rb"^ *-(?=\s)", re.MULTILINE)
# JSON allows these as they are, but many readers of lines would break there.
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def read(data: bytes, filename: str, notes: Notes) -> Iterator[RawRow]:
    data = _unfenced(data)
    _check_lists(data.removeprefix(BOM_UTF8), filename)
    items = list(_items(load_structured(data, filename=filename, as_typed=True), filename, notes))
    check_rows(len(items), filename)
    for number, item in enumerate(drained(items), 1):
        yield _raw_row(item, f"item {number}", filename)


def read_lines(data: bytes, filename: str, notes: Notes) -> Iterator[RawRow]:
    decode(data := _unfenced(data), filename=filename)
    # Not splitlines(), which also breaks at U+2028 inside a string.
    for count, _ in enumerate(filterfalse(str.isspace, lines_of(data, newline=None)), 1):
        check_rows(count, filename)
    for number, line in enumerate(lines_of(data, newline=None), 1):
        if line.lstrip().startswith("["):
            raise Refused(f"{filename}, line {number}: a list starts here, not a query. Name such a file .json.")
        if line.strip():
            yield _raw_row(parse_json(line, filename=filename, as_typed=True, line=number), f"line {number}", filename)


def _check_lists(data: bytes, filename: str) -> None:
    """Counts the items of the outermost lists, far faster than the file is parsed with all its checks."""
    # In JSON. A file of tiny items is refused by its start, before all of them are built.
    for size in (2**21, 2**24, len(data)):
        with suppress(ValueError):
            top = from_json(data[:size], allow_partial=True)
            lists = top.values() if isinstance(top, dict) else [top]
            check_rows(max((len(items) for items in lists if isinstance(items, list)), default=0), filename)
        if size >= len(data):
            break
    # In YAML, each has a dash as far from the margin as the first one's.
    if not filename.lower().endswith(".json"):
        for section in _TOP_LEVEL_KEY.split(data, 1000):
            if dash := _DASH.search(section):
                check_rows(
                    sum((b"\n" + section).count(b"\n" + dash[0] + gap) for gap in (b" ", b"\n", b"\r")), filename
                )


def _unfenced(data: bytes) -> bytes:
    """Removes a code fence around the file, and keeps the line numbers."""
    return found[1] + found[2] if (found := _FENCED.fullmatch(data)) else data


def _items(document: Any, filename: str, notes: Notes) -> list[Any]:
    if document is None or isinstance(document, list):
        return document or []
    if not isinstance(document, dict):
        raise Refused(f"{filename} holds no list of queries. Start each query with “- query:”, or use JSON's [ ].")
    if "tests" in document:
        return promptfoo.tests_of(document, filename, notes)
    names = tuple(map(str, document))
    if deepeval.is_conversation(names):
        return [document]
    values = list(document.values())
    lists = [key for key, value in document.items() if isinstance(value, list) and value and isinstance(value[0], dict)]
    if "query" in (roles := columns.roles(names)):
        questions = values[roles.index("query")]
        if not isinstance(questions, list):
            return [document]
        if not any(isinstance(question, dict) for question in questions) and len(names) > 1:
            # A list for each column, as Hugging Face's datasets and so Ragas have it.
            if any(not isinstance(value, list) or len(value) != len(questions) for value in values):
                raise Refused(f"{filename}: the lists {listed(names)} differ in length. Give each query one of each.")
            return [dict(zip(names, row, strict=True)) for row in zip(*values, strict=True)]
        lists = [list(document)[roles.index("query")]]
    if len(lists) != 1:
        raise Refused(f"{filename} holds no single list of queries. Keys found: {listed(names)}. Name it “queries”.")
    if others := [str(key) for key in document if key != lists[0]]:
        notes.add(f"Ignored what stands beside the list of queries: {listed(others)}")
    return document[lists[0]]


def _raw_row(item: Any, place: str, filename: str) -> RawRow:
    if isinstance(item, str) and not item.startswith("file://"):
        item = {"query": item}
    if not isinstance(item, dict):
        raise Refused(f'{filename}, {place}: this is no query. Write each as an object, such as {{"query": "…"}}.')
    return RawRow.of(place, item)


def write_json(queries: Iterable[dict[str, Any]]) -> Iterator[bytes]:
    count = 0
    for count, query in enumerate(queries, 1):
        # As an item of a list, so that it is indented as one.
        item = json.dumps([query], ensure_ascii=False, indent=2)[1:-2]
        yield f"{',' if count > 1 else '['}{item}".encode()
    yield b"\n]\n" if count else b"[]\n"


def write_lines(queries: Iterable[dict[str, Any]]) -> Iterator[bytes]:
    for query in queries:
        yield f"{json.dumps(query, ensure_ascii=False).translate(_LINE_BREAKS)}\n".encode()


def write_yaml(queries: Iterable[dict[str, Any]]) -> Iterator[bytes]:
    query = None
    for query in queries:
        yield yaml.dump([query], Dumper=yaml.CSafeDumper, allow_unicode=True, sort_keys=False).encode()
    if query is None:
        yield b"[]\n"


JSON = Format("JSON", "application/json", read, write_json)
JSON_LINES = Format("JSON Lines", "application/jsonl", read_lines, write_lines, other_extensions=("ndjson",))
YAML = Format("YAML", "application/yaml", read, write_yaml, other_extensions=("yml",))
