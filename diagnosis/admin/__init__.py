"""The admin's pages. Importing a module registers them."""

from diagnosis.admin import calibrations

__all__ = ["calibrations"]
