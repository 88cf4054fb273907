"""The tables of diagnosis."""

from diagnosis.models.calibrations import Calibration
from diagnosis.models.diagnoses import Diagnosis
from diagnosis.models.fixes import Fix, Proposal, Verification

__all__ = ["Calibration", "Diagnosis", "Fix", "Proposal", "Verification"]
