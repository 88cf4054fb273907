"""Candidate queries from documents."""
