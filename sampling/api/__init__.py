"""The route for feedback."""
