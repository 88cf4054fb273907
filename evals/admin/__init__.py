"""The admin's pages. Importing a module registers them."""

from evals.admin import alerts, baselines, queries, results, reviews, run_settings, runs, targets

__all__ = ["alerts", "baselines", "queries", "results", "reviews", "run_settings", "runs", "targets"]
