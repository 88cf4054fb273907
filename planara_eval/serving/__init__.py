"""Runs the web server and the workers, and keeps them running."""
