"""The mechanical check: is this completion a whole draft, with true quotes and every expected reference?"""

import json
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, ValidationError, model_validator

from evals.evidence.gate.cases import MAX_ITEMS, MAX_TEXT_CHARS, Case, Closed, filled
from tenants.errors import explain
from tenants.text import one_line, storable

Item = TypeVar("Item")


class Flawed(Exception):
    """Why a completion fails the mechanical check."""


# Validators and not field limits: those would enter the schema that providers are sent, and some refuse them.
def _short(text: str) -> str:
    if len(text) > MAX_TEXT_CHARS:
        raise ValueError(f"is over {MAX_TEXT_CHARS:,} characters")
    text.encode()
    return text


def _few(items: list[Item]) -> list[Item]:
    if len(items) > MAX_ITEMS:
        raise ValueError(f"has more than {MAX_ITEMS} items")
    return items


def _some(items: list[Item]) -> list[Item]:
    if not items:
        raise ValueError("is empty")
    return items


Text = Annotated[str, AfterValidator(filled), AfterValidator(_short)]


class Evidence(Closed):
    id: Text
    quote: Text


class Finding(Closed):
    summary: Text
    evidence: Annotated[list[Evidence], AfterValidator(_few), AfterValidator(_some)]


class Findings(Closed):
    findings: Annotated[list[Finding], AfterValidator(_few)]
    unanswered: Annotated[list[Text], AfterValidator(_few)]

    @property
    def references(self) -> list[tuple[str, str]]:
        return [(cited.id, cited.quote) for finding in self.findings for cited in finding.evidence]

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.findings and not self.unanswered:
            raise ValueError("findings and unanswered are both empty")
        return self


def read_draft(response: Any) -> Findings:
    match response:
        case {"choices": [{"message": dict() as message} as choice, *_]}:
            content = message.get("content")
        case _:
            raise Flawed("Malformed completion envelope.")
    if message.get("refusal"):
        raise Flawed("The model refused.")
    if (ending := choice.get("finish_reason")) != "stop":
        raise Flawed(f"The completion did not finish (finish_reason: {_shown(ending)}).")
    if not isinstance(content, str):
        raise Flawed("The completion has no text.")
    try:
        return Findings.model_validate(json.loads(content))
    except ValidationError as error:
        raise Flawed(f"The draft breaks the schema ({_shown(explain(error), 300)}).") from None
    except (ValueError, RecursionError):
        raise Flawed("The completion's content is not plain JSON.") from None


def check_references(draft: Findings, case: Case) -> None:
    texts = case.texts
    for record_id, quote in draft.references:
        if record_id not in texts:
            raise Flawed(f"The evidence names an unknown record, “{_shown(record_id)}”.")
        if quote not in texts[record_id]:
            raise Flawed(f"The quote “{_shown(quote)}” is not in record “{_shown(record_id)}”.")
    if not set(case.expected) <= set(draft.references):
        raise Flawed("Required evidence reference is missing.")


def _shown(value: Any, limit: int = 80) -> str:
    return one_line(storable(str(value)), limit)
