"""The built-in assistant: answers from search, and is the reference for how a tuning is applied."""
