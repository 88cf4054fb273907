"""Turns technicians’ thumbs-down into pending queries."""
