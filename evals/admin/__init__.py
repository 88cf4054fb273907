"""The admin's pages. Importing a module registers them."""

from evals.admin import queries, rules, targets

__all__ = ["queries", "rules", "targets"]
