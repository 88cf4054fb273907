"""What people decide about queries: the inbox of pending ones, and promotion."""
