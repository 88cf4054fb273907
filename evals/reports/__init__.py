"""A finished run, as people and programs read it."""
