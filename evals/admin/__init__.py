"""The admin's pages. Importing a module registers them."""

from evals.admin import alerts, answer_reviews, baselines, evidence, queries, results, rules, runs, schedule, targets

__all__ = [
    "alerts",
    "answer_reviews",
    "baselines",
    "evidence",
    "queries",
    "results",
    "rules",
    "runs",
    "schedule",
    "targets",
]
