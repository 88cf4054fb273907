"""What a query is, how it changes, and how it travels in files."""
