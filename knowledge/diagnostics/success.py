"""The statistics of a template's success: the score that ranks it, and the test for a decline."""

import math
from dataclasses import dataclass
from typing import Self

Z = 1.96
NEW_UNTIL = 10
NEW_SCORE = 0.6

# The test looks for odds of success this many times lower than usual: from 90% to 69%, or from 50% to 20%.
FALL = 4
THRESHOLD = 5.9
# How many completions the usual rate rests on at most, so that it follows a template that has got better.
MEMORY = 500


def lower_bound(confirmed: int, completions: int) -> float:
    """Of Wilson's 95% interval."""
    if not confirmed:
        return 0.0
    spread = Z * math.sqrt(confirmed * (completions - confirmed) / completions + Z**2 / 4)
    return (confirmed + Z**2 / 2 - spread) / (completions + Z**2)


def score(confirmed: int, completions: int) -> float:
    """A new template has the benefit of the doubt, and loses it as it fails."""
    doubt = min(NEW_SCORE, (confirmed + 2) / (completions + 2)) if completions < NEW_UNTIL else 0
    return max(lower_bound(confirmed, completions), doubt)


@dataclass(frozen=True)
class Watch:
    """A CUSUM test that learns the usual rate as it goes. It allows for being looked at after every session."""

    confirmed: float = 0
    completions: float = 0
    evidence: float = 0
    # The completions since the evidence was last at zero, which is when the fall most likely began.
    recent_confirmed: int = 0
    recent: int = 0

    @property
    def has_fallen(self) -> bool:
        return self.evidence >= THRESHOLD

    def after(self, confirmed: bool) -> Self:
        usual = (self.confirmed + 1) / (self.completions + 2)
        fallen = usual / (usual + FALL * (1 - usual))
        evidence = max(0, self.evidence + math.log(fallen / usual if confirmed else (1 - fallen) / (1 - usual)))
        kept = 1 - 1 / MEMORY if self.completions >= MEMORY else 1
        recent = (self.recent_confirmed + confirmed, self.recent + 1) if evidence else (0, 0)
        return type(self)(self.confirmed * kept + confirmed, self.completions * kept + 1, evidence, *recent)
