"""The admin's pages. Importing a module registers them."""

from knowledge.admin import documents, questions, search, tuning

__all__ = ["documents", "questions", "search", "tuning"]
