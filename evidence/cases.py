"""A case, the mechanical check of a draft against it, and the digests that bind a verdict to what was reviewed.

A case has source records, the references that a draft must cite, and a rubric for the reviewer. The digests detect a
change; they do not authenticate anyone.
"""

import hashlib
import json
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from core.errors import Refused, explain
from core.parsing import decode, parse_json, parse_yaml
from core.text import one_line, storable

MAX_CASES = 5000
MAX_ID_CHARS = 200
MAX_RECORDS = 500
# Limits on a draft, and so on what a case can expect of one.
MAX_TEXT_CHARS = 1000
MAX_ITEMS = 10
SHAPE = '{"CASE": {"records": [{"id": ..., "text": ...}], "expected": [[ID, QUOTE]], "rubric": ...}}'

Item = TypeVar("Item")


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("is blank")
    return text


def _storable(text: str) -> str:
    if storable(text) != text:
        raise ValueError("holds a NUL character or half a surrogate pair")
    return text


# These are validators because field limits would appear in the JSON schema, and some providers reject them.
def _within_length(text: str) -> str:
    if len(text) > MAX_TEXT_CHARS:
        raise ValueError(f"is over {MAX_TEXT_CHARS:,} characters")
    text.encode()
    return text


def _within_count(items: list[Item]) -> list[Item]:
    if len(items) > MAX_ITEMS:
        raise ValueError(f"has more than {MAX_ITEMS} items")
    return items


def _not_empty(items: list[Item]) -> list[Item]:
    if not items:
        raise ValueError("is empty")
    return items


Storable = Annotated[str, AfterValidator(_storable)]
Filled = Annotated[Storable, AfterValidator(_not_blank)]
Text = Annotated[str, AfterValidator(_not_blank), AfterValidator(_within_length)]


class FlawedDraft(Exception):
    """Why a completion fails the mechanical check."""


class StrictModel(BaseModel):
    # Every command imports this module with the tables, and few use it.
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class SourceRecord(StrictModel):
    id: Filled
    text: Storable


class Case(StrictModel):
    records: list[SourceRecord] = Field(min_length=1, max_length=MAX_RECORDS)
    expected: list[tuple[Filled, Filled]] = Field(max_length=MAX_ITEMS * MAX_ITEMS)
    rubric: Filled
    # What a live trial asks the model to do with the records.
    task: Storable = ""
    split: Literal["development", "held_out"] | None = None

    @property
    def texts(self) -> dict[str, str]:
        return {record.id: record.text for record in self.records}

    def content(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude={"split"}, exclude_defaults=True)

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        seen = set()
        for record in self.records:
            if record.id in seen:
                raise ValueError(f"two records have the id “{one_line(record.id, 60)}”")
            seen.add(record.id)
        texts = self.texts
        for record_id, quote in self.expected:
            said = f"the expected quote “{one_line(quote, 60)}”"
            if record_id not in texts:
                raise ValueError(f"{said} names “{one_line(record_id, 60)}”, which is none of the records")
            if quote not in texts[record_id]:
                raise ValueError(f"{said} is not in record “{one_line(record_id, 60)}”, letter for letter")
            if len(quote) > MAX_TEXT_CHARS:
                raise ValueError(f"{said} is over the {MAX_TEXT_CHARS:,} characters that a draft may quote")
        return self


class Quote(StrictModel):
    id: Text
    quote: Text


class DraftFinding(StrictModel):
    summary: Text
    evidence: Annotated[list[Quote], AfterValidator(_within_count), AfterValidator(_not_empty)]


class DraftFindings(StrictModel):
    findings: Annotated[list[DraftFinding], AfterValidator(_within_count)]
    unanswered: Annotated[list[Text], AfterValidator(_within_count)]

    @property
    def references(self) -> list[tuple[str, str]]:
        return [(cited.id, cited.quote) for finding in self.findings for cited in finding.evidence]

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.findings and not self.unanswered:
            raise ValueError("findings and unanswered are both empty")
        return self


def read_cases(data: bytes, *, filename: str) -> dict[str, Case]:
    text = decode(data, filename=filename)
    if filename.lower().endswith((".yaml", ".yml")):
        found = parse_yaml(text, filename=filename, as_typed=True)
    else:
        found = parse_json(text, filename=filename)
    if not isinstance(found, dict) or not found:
        raise Refused(f"{filename} holds no cases. It should look like {SHAPE}.")
    if len(found) > MAX_CASES:
        raise Refused(f"{filename} is over the limit of {MAX_CASES:,} cases. Split it.")
    cases = {}
    for key, content in found.items():
        place = f"{filename}, case “{one_line(str(key), 60)}”"
        if not (isinstance(key, str) and key.strip() and len(key) <= MAX_ID_CHARS and storable(key) == key):
            raise Refused(f"{place}: a case's id is a text of 1 to {MAX_ID_CHARS} characters. Rename it.")
        if not isinstance(content, dict):
            raise Refused(f"{place}: this is not a case. The file should look like {SHAPE}.")
        cases[str(key)] = parse_case(content, place=place)
    return cases


def parse_case(content: Any, *, place: str) -> Case:
    try:
        return Case.model_validate(content)
    except ValidationError as error:
        raise Refused(f"{place}: {one_line(explain(error), 600)}. Correct it and try again.") from None


def read_run(data: bytes, *, filename: str) -> Any:
    """Returns any JSON. A run of the wrong shape is not an error here: the gate blocks it."""
    return parse_json(decode(data, filename=filename), filename=filename)


def read_draft(response: Any) -> DraftFindings:
    """The draft in a chat completion. Raises `FlawedDraft` unless it is complete and fits the schema."""
    match response:
        case {"choices": [{"message": dict() as message} as choice, *_]}:
            content = message.get("content")
        case _:
            raise FlawedDraft("Malformed completion envelope.")
    if message.get("refusal"):
        raise FlawedDraft("The model refused.")
    if (ending := choice.get("finish_reason")) != "stop":
        raise FlawedDraft(f"The completion did not finish (finish_reason: {_excerpt(ending)}).")
    if not isinstance(content, str):
        raise FlawedDraft("The completion has no text.")
    try:
        return DraftFindings.model_validate(json.loads(content))
    except ValidationError as error:
        raise FlawedDraft(f"The draft breaks the schema ({_excerpt(explain(error), 300)}).") from None
    except (ValueError, RecursionError):
        raise FlawedDraft("The completion's content is not plain JSON.") from None


def check_references(draft: DraftFindings, case: Case) -> None:
    """Raises `FlawedDraft` unless every quote is in its record and every expected reference is cited."""
    texts = case.texts
    for record_id, quote in draft.references:
        if record_id not in texts:
            raise FlawedDraft(f"The evidence names an unknown record, “{_excerpt(record_id)}”.")
        if quote not in texts[record_id]:
            raise FlawedDraft(f"The quote “{_excerpt(quote)}” is not in record “{_excerpt(record_id)}”.")
    if not set(case.expected) <= set(draft.references):
        raise FlawedDraft("Required evidence reference is missing.")


def _excerpt(value: Any, limit: int = 80) -> str:
    return one_line(storable(str(value)), limit)


def review_digest(case: Case, draft: DraftFindings) -> str:
    """Other programs compute this digest too, so its input must never change."""
    return sha256_of({"records": [record.model_dump() for record in case.records], "draft": draft.model_dump()})


def criteria_digest(case: Case) -> str:
    return sha256_of({"rubric": case.rubric, "expected": sorted(set(case.expected)), "task": case.task})


def sha256_of(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, ensure_ascii=False).encode()).hexdigest()
