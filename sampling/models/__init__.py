"""The tables of sampling."""

from sampling.models.candidates import Candidate, Origin
from sampling.models.paths import SampledTemplate

__all__ = ["Candidate", "Origin", "SampledTemplate"]
