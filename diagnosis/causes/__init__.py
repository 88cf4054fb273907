"""Finds out why a query failed, by experiment against the manuals and the target."""
