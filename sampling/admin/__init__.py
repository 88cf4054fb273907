"""The admin's pages. Importing a module registers them."""

from sampling.admin import inbox, manuals, traffic, turn_upload

__all__ = ["inbox", "manuals", "traffic", "turn_upload"]
