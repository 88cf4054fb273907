"""The tables of diagnosis."""

from diagnosis.models.calibrations import Calibration
from diagnosis.models.diagnoses import Diagnosis

__all__ = ["Calibration", "Diagnosis"]
