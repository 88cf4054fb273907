"""The admin's pages. Importing a module registers them."""

from evals.admin import alerts, baselines, queries, results, rules, runs, schedule, targets

__all__ = ["alerts", "baselines", "queries", "results", "rules", "runs", "schedule", "targets"]
