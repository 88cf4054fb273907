"""The shape of the tuning, and what makes one valid."""

import hashlib
from collections import Counter
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from knowledge.search.words import code_key, words
from tenants.errors import Refused, explain
from tenants.text import storable

MAX_ENTRIES = 5000
MAX_NOTES = 100
MAX_K = 100


def _tidy(text: str) -> str:
    return " ".join(storable(text).split())


def _worded(text: str) -> str:
    if not words(text):
        raise ValueError("needs a word or a number")
    return text


def _name(text: str) -> str:
    if "=" in text:
        raise ValueError("may not hold “=”")
    return text


Line = Annotated[str, Field(max_length=1000), AfterValidator(_tidy)]
Words = Annotated[Line, AfterValidator(_worded)]
Name = Annotated[str, Field(max_length=200), AfterValidator(_tidy), AfterValidator(_worded), AfterValidator(_name)]


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Association(Part):
    """A technician's term, and the manual's words for it."""

    term: Name
    expansion: Words


class FaultCode(Part):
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


class Retrieval(Part):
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


class Tuning(Part):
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
