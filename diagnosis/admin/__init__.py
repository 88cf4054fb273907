"""The admin's pages. Importing a module registers them."""

from diagnosis.admin import calibrations, diagnoses

__all__ = ["calibrations", "diagnoses"]
