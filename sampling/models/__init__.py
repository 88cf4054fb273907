"""The tables of sampling."""

from sampling.models.candidates import Candidate, Origin
from sampling.models.paths import SampledTemplate
from sampling.models.samples import Sample
from sampling.models.stale import StaleCheck, StaleFact

__all__ = ["Candidate", "Origin", "Sample", "SampledTemplate", "StaleCheck", "StaleFact"]
