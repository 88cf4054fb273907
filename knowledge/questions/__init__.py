"""Hypothetical questions: what a technician might ask that a chunk answers."""
