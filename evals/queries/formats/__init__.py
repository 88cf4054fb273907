"""The file formats that queries travel in."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath
from typing import Any

from core.errors import Refused
from evals.queries.formats import json_yaml, spreadsheets
from evals.queries.formats.columns import Notes, RawRow


@dataclass(frozen=True)
class Format:
    read: Callable[[bytes, str, Notes], Iterable[RawRow]]
    write: Callable[[list[dict[str, Any]]], bytes]
    media_type: str


FORMATS = {
    "csv": Format(
        partial(spreadsheets.read_delimited, usual=","),
        partial(spreadsheets.write_delimited, separator=","),
        "text/csv",
    ),
    "tsv": Format(
        partial(spreadsheets.read_delimited, usual="\t"),
        partial(spreadsheets.write_delimited, separator="\t"),
        "text/tab-separated-values",
    ),
    "xlsx": Format(
        spreadsheets.read_workbook,
        spreadsheets.write_workbook,
        "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    ),
    "json": Format(json_yaml.read, json_yaml.write_json, "application/json"),
    "jsonl": Format(json_yaml.read_lines, json_yaml.write_lines, "application/jsonl"),
    "yaml": Format(json_yaml.read, json_yaml.write_yaml, "application/yaml"),
}
OTHER_EXTENSIONS = {"yml": "yaml", "ndjson": "jsonl"}


def format_of(filename: str) -> str:
    extension = PurePath(filename).suffix.lower().lstrip(".")
    name = OTHER_EXTENSIONS.get(extension, extension)
    if name not in FORMATS:
        known = ", ".join(f".{name}" for name in FORMATS)
        raise Refused(f"{filename} is not in a format for queries. Use one of {known}.")
    return name
