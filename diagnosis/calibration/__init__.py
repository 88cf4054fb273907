"""Measures whether hypothetical questions help a namespace's own queries, and sets their weight."""
