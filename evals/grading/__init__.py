"""Holding a reply against a query's checks. Pure functions, with no Django."""
