"""The admin's pages. Importing a module registers them."""

from knowledge.admin import diagnostics, documents, questions, search, tuning

__all__ = ["diagnostics", "documents", "questions", "search", "tuning"]
