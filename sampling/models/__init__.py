"""The tables of sampling."""

from sampling.models.candidates import Candidate, Origin
from sampling.models.feedback import Complaint, Feedback
from sampling.models.paths import SampledTemplate
from sampling.models.review import Inbox, Promotion
from sampling.models.samples import Sample
from sampling.models.stale import StaleCheck, StaleFact

__all__ = [
    "Candidate",
    "Complaint",
    "Feedback",
    "Inbox",
    "Origin",
    "Promotion",
    "Sample",
    "SampledTemplate",
    "StaleCheck",
    "StaleFact",
]
