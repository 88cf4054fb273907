"""Carrying out runs: many in one event loop, each under a lease."""
