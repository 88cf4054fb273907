"""Queries, targets, runs, baselines and alerts."""
