"""The tables of diagnosis."""

from diagnosis.models.diagnoses import Calibration, Diagnosis
from diagnosis.models.fixes import Fix, Proposal, Verification

__all__ = ["Calibration", "Diagnosis", "Fix", "Proposal", "Verification"]
