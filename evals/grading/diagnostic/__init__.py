"""Plays the technician in a diagnostic query, and grades the conversation."""
