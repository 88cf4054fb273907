"""The admin's pages. Importing a module registers them."""

from sampling.admin import inbox, manuals

__all__ = ["inbox", "manuals"]
