"""Diagnostic templates: decision trees that are imported or extracted, followed, and ranked by how they fare."""
