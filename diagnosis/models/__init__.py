"""The tables of diagnoses and fixes. They import only plain types, so Django starts without loading search."""

from diagnosis.models.diagnoses import Calibration, Diagnosis
from diagnosis.models.fixes import Fix, Proposal, Verification

__all__ = ["Calibration", "Diagnosis", "Fix", "Proposal", "Verification"]
