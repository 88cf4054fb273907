"""What the grader concludes about one fact."""

from dataclasses import dataclass
from enum import StrEnum

Span = tuple[int, int]


class Finding(StrEnum):
    MET = "met"
    CONTRADICTED = "contradicted"  # another value, or the opposite
    MISSING = "missing"
    UNSURE = "unsure"  # the rules can't settle it, so it doesn't pass


@dataclass(frozen=True)
class Verdict:
    finding: Finding
    reason: str
    span: Span | None = None  # offsets into the original answer
    firm: bool = False  # a value, unit, sign, code or order decided it, so no model or judge may overrule it
    by_model: bool = False

    @property
    def met(self) -> bool:
        return self.finding is Finding.MET
