"""`request_document`: asks for what no manual states. Only a person can carry it out."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Self

from pydantic import Field

from diagnosis.causes.manuals import Manuals
from diagnosis.fixes.actions.base import Action, Case, Diff, Values
from knowledge.tuning.document import Words
from tenants.models import Namespace
from tenants.text import one_line

MOST_FACTS = 50


class RequestDocument(Action):
    NAME = "request_document"
    EDITABLE = ("topic", "missing")
    IS_TRIED = False

    topic: Words
    missing: Annotated[tuple[str, ...], Field(max_length=MOST_FACTS)]

    @classmethod
    def draft(cls, case: Case, others: Sequence[Case], manuals: Manuals) -> Iterator[Self]:
        missing = dict.fromkeys(one.miss.expected for one in (case, *others) if _is_same_gap(one, case))
        yield cls(topic=one_line(case.spec.query, 300), missing=tuple(missing)[:MOST_FACTS])

    def covers(self, case: Case) -> bool:
        return case.miss.expected in self.missing

    def describe(self, case: Case) -> str:
        return f"No document answers “{self.topic}”"

    def instruction(self) -> str:
        missing = "; ".join(f"“{fact}”" for fact in self.missing)
        return f"Get a document that answers “{self.topic}” ({missing}). Ingest it here, and give it to the assistant."

    def diff(self) -> Diff:
        return []

    def wanted(self) -> Values:
        return {}

    def read(self) -> Values:
        return {}

    def write(self, values: Values, *, namespace: Namespace, actor: str, reason: str) -> None:
        """Nothing of ours changes."""


def _is_same_gap(one: Case, other: Case) -> bool:
    """They miss the same fact, or most of the words that the manuals lack are the same."""
    ours, theirs = set(one.findings.missing_terms), set(other.findings.missing_terms)
    return one.miss.expected == other.miss.expected or 2 * len(ours & theirs) > len(ours | theirs)
