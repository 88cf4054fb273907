"""The tables of sampling."""

from sampling.models.candidates import (
    Candidate,
    Complaint,
    Feedback,
    Inbox,
    Origin,
    Promotion,
    Sample,
    SampledTemplate,
    StaleCheck,
    StaleFact,
)
from sampling.models.traces import OpenTrace
from sampling.models.turns import Turn

__all__ = [
    "Candidate",
    "Complaint",
    "Feedback",
    "Inbox",
    "OpenTrace",
    "Origin",
    "Promotion",
    "Sample",
    "SampledTemplate",
    "StaleCheck",
    "StaleFact",
    "Turn",
]
