"""What the manuals say: documents, their chunks, search over them, and the built-in assistant."""
