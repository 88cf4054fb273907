"""The tuning's lists as plain lines, which is how people edit and compare them."""

import difflib
import re
from collections.abc import Callable
from typing import Any

from pydantic import TypeAdapter, ValidationError

from knowledge.tuning.document import Association, FaultCode, Tuning, Words
from tenants.errors import Refused, explain
from tenants.text import one_line

_NOTE = TypeAdapter(Words)


def as_lines(tuning: Tuning) -> dict[str, list[str]]:
    return {
        "ontology": [f"{entry.term} = {entry.expansion}" for entry in tuning.ontology],
        "fault_codes": [_code_line(entry) for entry in tuning.fault_codes],
        "retrieval": [f"{name} = {value:g}" for name, value in tuning.retrieval],
        "prompt_notes": list(tuning.prompt_notes),
    }


def _code_line(entry: FaultCode) -> str:
    meaning = f"| {entry.meaning}" if entry.meaning or "|" in entry.section else ""
    return " ".join(f"{entry.code} = {entry.section} {meaning}".split())


def differences(before: Tuning, after: Tuning) -> list[tuple[str, str, str]]:
    """Each line that went or came, as (the part's name, "-" or "+", the line)."""
    found = []
    for (part, old), new in zip(as_lines(before).items(), as_lines(after).values(), strict=True):
        for kind, start, end, new_start, new_end in difflib.SequenceMatcher(None, old, new).get_opcodes():
            if kind != "equal":
                found += [(part.replace("_", " "), "-", line) for line in old[start:end]]
                found += [(part.replace("_", " "), "+", line) for line in new[new_start:new_end]]
    return found


def read_lines(part: str, text: str) -> list[Any]:
    """The entries of `ontology`, `fault_codes` or `prompt_notes`. Raises `Refused`, naming the line."""
    entries = []
    for number, line in enumerate(text.splitlines(), start=1):
        try:
            if line.strip():
                entries.append(_READERS[part](line.strip()))
        except ValueError as error:
            problem = explain(error) if isinstance(error, ValidationError) else error
            raise Refused(f"Line {number}, “{one_line(line, 60)}”: {problem}.") from None
    return entries


def _halves(line: str, example: str) -> tuple[str, str]:
    # Cells pasted from a spreadsheet come with tabs between them.
    halves = re.split(r"[\t ]?=\t?|\t", line, maxsplit=1)
    if len(halves) < 2:
        raise ValueError(f"“=” is missing. Write it as in “{example}”")
    return halves[0], halves[1]


def _association(line: str) -> Association:
    term, expansion = _halves(line, "winterize = storing drain flush")
    return Association(term=term, expansion=expansion)


def _fault_code(line: str) -> FaultCode:
    code, rest = _halves(line, "E102 = Cooling > Overheat alarm | coolant too hot")
    mark = "|" if "|" in rest else "\t"
    section, meaning = rest.rsplit(mark, 1) if mark in rest else (rest, "")
    return FaultCode(code=code, section=section, meaning=meaning)


_READERS: dict[str, Callable[[str], Any]] = {
    "ontology": _association,
    "fault_codes": _fault_code,
    "prompt_notes": _NOTE.validate_python,
}
