"""Namespaces, and what keeps one apart from another."""
