"""The tables of sampling."""

from sampling.models.candidates import Candidate, Origin

__all__ = ["Candidate", "Origin"]
