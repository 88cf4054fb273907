"""Does this text state this fact? Plain Python, no Django and no model."""

from facts.grader import VERSION, check_fact, check_forbidden, is_checkable
from facts.grounding import citations, quantities, terms, unsupported
from facts.markup import Citation
from facts.quantities import Quantity, Unit
from facts.reading import Reading, read
from facts.refusals import declines, is_refusal
from facts.service_errors import is_error_text
from facts.verdicts import Finding, Verdict

__all__ = [
    "VERSION",
    "Citation",
    "Finding",
    "Quantity",
    "Reading",
    "Unit",
    "Verdict",
    "check_fact",
    "check_forbidden",
    "citations",
    "declines",
    "is_checkable",
    "is_error_text",
    "is_refusal",
    "quantities",
    "read",
    "terms",
    "unsupported",
]
