"""Finds the chunks that answer a query. `searcher` runs a search, and `index` adds chunks."""
