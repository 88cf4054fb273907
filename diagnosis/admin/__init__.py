"""The admin's pages. Importing a module registers them."""

from diagnosis.admin import calibrations, diagnoses, fixes

__all__ = ["calibrations", "diagnoses", "fixes"]
