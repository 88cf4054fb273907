"""The assistants under test."""
