"""The routes for documents, search, the tuning and the built-in assistant."""
