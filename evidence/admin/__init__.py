"""The evidence gate's pages. Importing a module registers them."""

from evidence.admin import comparisons, reviews, suites

__all__ = ["comparisons", "reviews", "suites"]
