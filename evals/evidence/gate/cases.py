"""A case: source records, the references that a draft must cite, and what a reviewer should look for."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from tenants.errors import Refused, explain
from tenants.structured import decode, parse_json, parse_yaml
from tenants.text import one_line, storable

MAX_CASES = 5000
MAX_ID_CHARS = 200
MAX_RECORDS = 500
# Of a draft, and so of what a case can expect of one.
MAX_TEXT_CHARS = 1000
MAX_ITEMS = 10
SHAPE = '{"CASE": {"records": [{"id": ..., "text": ...}], "expected": [[ID, QUOTE]], "rubric": ...}}'


def filled(text: str) -> str:
    if not text.strip():
        raise ValueError("is blank")
    return text


def _storable(text: str) -> str:
    if storable(text) != text:
        raise ValueError("holds a NUL character or half a surrogate pair")
    return text


Storable = Annotated[str, AfterValidator(_storable)]
Filled = Annotated[Storable, AfterValidator(filled)]


class Closed(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Record(Closed):
    id: Filled
    text: Storable


class Case(Closed):
    records: list[Record] = Field(min_length=1, max_length=MAX_RECORDS)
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


def parse_case(content: Any, *, place: str) -> Case:
    try:
        return Case.model_validate(content)
    except ValidationError as error:
        raise Refused(f"{place}: {one_line(explain(error), 600)}. Correct it and try again.") from None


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


def read_run(data: bytes, *, filename: str) -> Any:
    """Whatever JSON it holds: a run of the wrong shape is for the gate to block."""
    return parse_json(decode(data, filename=filename), filename=filename)
