"""Grows the query set: candidates from feedback, documents and diagnostic templates, and queries gone stale."""
