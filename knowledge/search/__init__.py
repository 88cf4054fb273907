"""Finds the chunks that answer a query. Start at `searching`, or at `indexing` to put chunks in."""
