"""Does this text state this fact? Plain Python, no Django and no model."""

from facts.grader import VERSION, Reading, check_fact, check_forbidden, is_checkable, is_refusal, read, terms
from facts.verdicts import Finding, Verdict

__all__ = [
    "VERSION",
    "Finding",
    "Reading",
    "Verdict",
    "check_fact",
    "check_forbidden",
    "is_checkable",
    "is_refusal",
    "read",
    "terms",
]
