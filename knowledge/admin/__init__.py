"""The admin's pages. Importing a module registers them."""

from knowledge.admin import questions, search, tuning

__all__ = ["questions", "search", "tuning"]
