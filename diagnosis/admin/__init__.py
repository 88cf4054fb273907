"""The admin's pages. Importing a module registers them."""

from diagnosis.admin import diagnoses, fixes

__all__ = ["diagnoses", "fixes"]
