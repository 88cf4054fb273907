"""The admin's pages. Importing a module registers them."""

from sampling.admin import inbox, manuals, turn_upload

__all__ = ["inbox", "manuals", "turn_upload"]
