"""The tables of diagnosis."""

from diagnosis.models.calibrations import Calibration

__all__ = ["Calibration"]
