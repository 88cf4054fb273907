"""The rules of the nightly run. Pure functions, with no Django."""
