"""Queries that a new revision of a manual has left behind."""
