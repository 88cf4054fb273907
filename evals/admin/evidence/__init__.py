"""The evidence gate's pages. Importing a module registers them."""

from evals.admin.evidence import cases, comparisons, prices, reviews, suites

__all__ = ["cases", "comparisons", "prices", "reviews", "suites"]
