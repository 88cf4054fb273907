"""The shape of the tuning, what makes it valid, and its form as editable lines."""

import difflib
import hashlib
import re
from collections import Counter
from collections.abc import Callable
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)

from core.errors import Refused, explain
from core.text import one_line, storable
from knowledge.search.keywords import code_key, words

MAX_ENTRIES = 5000
MAX_NOTES = 100
MAX_K = 100


def _tidy(text: str) -> str:
    return " ".join(storable(text).split())


Line = Annotated[str, Field(max_length=1000), AfterValidator(_tidy)]


def _worded(text: str) -> str:
    if not words(text):
        raise ValueError("needs a word or a number")
    return text


Words = Annotated[Line, AfterValidator(_worded)]


def _name(text: str) -> str:
    if "=" in text:
        raise ValueError("may not hold “=”")
    return text


Name = Annotated[str, Field(max_length=200), AfterValidator(_tidy), AfterValidator(_worded), AfterValidator(_name)]


class _Validated(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Association(_Validated):
    """A technician's term, and the manual's words for it."""

    term: Name
    expansion: Words


class FaultCode(_Validated):
    """A code, with the heading or the id of the chunk that deals with it, or what it means, or both."""

    code: Name
    section: Line = ""
    meaning: Line = ""

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.section and not self.meaning:
            raise ValueError("needs a section or a meaning")
        if "|" in self.meaning:
            raise ValueError("the meaning may not hold “|”")
        return self


class Retrieval(_Validated):
    top_k: int = Field(5, ge=1, le=MAX_K, title="Chunks", description="How many a search returns, unless it asks.")
    keyword_weight: float = Field(1.0, ge=0, le=10, description="How much the query's own words count.")
    vector_weight: float = Field(1.0, ge=0, le=10, description="How much likeness of meaning counts.")
    heading_weight: float = Field(2.0, ge=0, le=10, description="A word in a heading, against one in the text.")
    expansion_weight: float = Field(1.0, ge=0, le=10, description="A word that the tuning adds, against the query's.")
    question_weight: float = Field(0.25, ge=0, le=10, description="How much hypothetical questions count; 0 for not.")

    @model_validator(mode="after")
    def _ranks_by_something(self) -> Self:
        if not self.keyword_weight and not self.vector_weight:
            raise ValueError("the keyword weight and the vector weight may not both be 0")
        return self


class Tuning(_Validated):
    ontology: tuple[Association, ...] = Field((), max_length=MAX_ENTRIES)
    fault_codes: tuple[FaultCode, ...] = Field((), max_length=MAX_ENTRIES)
    retrieval: Retrieval = Retrieval()
    prompt_notes: tuple[Words, ...] = Field((), max_length=MAX_NOTES)

    @field_validator("ontology", "prompt_notes")
    @classmethod
    def _each_once(cls, entries: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(dict.fromkeys(entries))

    @field_validator("fault_codes")
    @classmethod
    def _one_entry_a_code(cls, entries: tuple[FaultCode, ...]) -> tuple[FaultCode, ...]:
        entries = tuple(dict.fromkeys(entries))
        counts = Counter(code_key(entry.code) for entry in entries)
        if twice := next((entry.code for entry in entries if counts[code_key(entry.code)] > 1), None):
            raise ValueError(f"the code {twice} stands twice; keep one")
        return entries

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()

    def but(self, **changes: Any) -> "Tuning":
        """A validated copy with some parts or retrieval settings changed: `but(question_weight=0, ontology=[...])`."""
        settings = {name: changes.pop(name) for name in Retrieval.model_fields if name in changes}
        parts = dict(self) | changes
        try:
            return Tuning.model_validate(parts | {"retrieval": dict(parts["retrieval"]) | settings})
        except ValidationError as error:
            raise Refused(f"The tuning is not valid. {explain(error)}.") from None


_NOTE = TypeAdapter(Words)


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


def tuning_as_lines(tuning: Tuning) -> dict[str, list[str]]:
    """Each part as plain lines, which is how people edit and compare it."""
    return {
        "ontology": [f"{entry.term} = {entry.expansion}" for entry in tuning.ontology],
        "fault_codes": [_code_line(entry) for entry in tuning.fault_codes],
        "retrieval": [f"{name} = {value:g}" for name, value in tuning.retrieval],
        "prompt_notes": list(tuning.prompt_notes),
    }


def differences(before: Tuning, after: Tuning) -> list[tuple[str, str, str]]:
    """Each line that went or came, as (the part's name, "-" or "+", the line)."""
    found = []
    for (part, old), new in zip(tuning_as_lines(before).items(), tuning_as_lines(after).values(), strict=True):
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


def _code_line(entry: FaultCode) -> str:
    meaning = f"| {entry.meaning}" if entry.meaning or "|" in entry.section else ""
    return " ".join(f"{entry.code} = {entry.section} {meaning}".split())


def _halves(line: str, example: str) -> tuple[str, str]:
    # Cells pasted from a spreadsheet come with tabs between them.
    halves = re.split(r"[\t ]?=\t?|\t", line, maxsplit=1)
    if len(halves) < 2:
        raise ValueError(f"“=” is missing. Write it as in “{example}”")
    return halves[0], halves[1]
