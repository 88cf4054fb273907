"""The admin's pages. Importing a module registers them."""

from knowledge.admin import search, tuning

__all__ = ["search", "tuning"]
