"""The embedded PostgreSQL server, and a Django backend that starts it on demand."""
