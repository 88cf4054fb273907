"""The HTTP routes for queries, runs and alerts."""
