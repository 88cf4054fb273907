"""The file formats that queries travel in."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath
from typing import Any

from evals.queries.formats import delimited, documents, workbook
from evals.queries.formats.records import Notes, Record
from tenants.errors import Refused


@dataclass(frozen=True)
class Format:
    read: Callable[[bytes, str, Notes], Iterable[Record]]
    write: Callable[[list[dict[str, Any]]], bytes]
    media_type: str


FORMATS = {
    "csv": Format(partial(delimited.read, usual=","), partial(delimited.write, separator=","), "text/csv"),
    "tsv": Format(
        partial(delimited.read, usual="\t"), partial(delimited.write, separator="\t"), "text/tab-separated-values"
    ),
    "xlsx": Format(workbook.read, workbook.write, "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
    "json": Format(documents.read, documents.write_json, "application/json"),
    "jsonl": Format(documents.read_lines, documents.write_lines, "application/jsonl"),
    "yaml": Format(documents.read, documents.write_yaml, "application/yaml"),
}
OTHER_EXTENSIONS = {"yml": "yaml", "ndjson": "jsonl"}


def format_of(filename: str) -> str:
    extension = PurePath(filename).suffix.lower().lstrip(".")
    name = OTHER_EXTENSIONS.get(extension, extension)
    if name not in FORMATS:
        known = ", ".join(f".{name}" for name in FORMATS)
        raise Refused(f"{filename} is not in a format for queries. Use one of {known}.")
    return name
