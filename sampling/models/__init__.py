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
from sampling.models.sections import Section
from sampling.models.traces import OpenTrace
from sampling.models.turns import ASKER, Flag, Screening, Topic, TrafficTotal, Turn
from sampling.models.wordings import Wording, WordingKey

__all__ = [
    "ASKER",
    "Candidate",
    "Complaint",
    "Feedback",
    "Flag",
    "Inbox",
    "OpenTrace",
    "Origin",
    "Promotion",
    "Sample",
    "SampledTemplate",
    "Screening",
    "Section",
    "StaleCheck",
    "StaleFact",
    "Topic",
    "TrafficTotal",
    "Turn",
    "Wording",
    "WordingKey",
]
