"""The admin's pages. Importing a module registers them."""

from knowledge.admin import documents, search, troubleshooting, tuning

__all__ = ["documents", "search", "troubleshooting", "tuning"]
