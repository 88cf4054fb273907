"""The demo: a fictional outboard motor's manual, questions about it, and a night on which an answer goes wrong."""
