"""The file formats for queries. To add one, define a `Format` in a module of its own and list it here."""

from pathlib import PurePath

from core.errors import Refused
from evals.queries.formats import json_yaml, spreadsheets

# By file extension.
FORMATS = {
    "csv": spreadsheets.CSV,
    "tsv": spreadsheets.TSV,
    "xlsx": spreadsheets.XLSX,
    "json": json_yaml.JSON,
    "jsonl": json_yaml.JSON_LINES,
    "yaml": json_yaml.YAML,
}
EXTENSIONS = {extension: name for name, one in FORMATS.items() for extension in (name, *one.other_extensions)}
FORMAT_LABELS = " or ".join(", ".join(one.label for one in FORMATS.values()).rsplit(", ", 1))


def format_of(filename: str) -> str:
    if name := EXTENSIONS.get(PurePath(filename).suffix.lower().lstrip(".")):
        return name
    known = ", ".join(f".{name}" for name in FORMATS)
    raise Refused(f"{filename} is not in a format for queries. Use one of {known}.")
