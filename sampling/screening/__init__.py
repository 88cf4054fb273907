"""Finds bad answers in live traffic, and turns those that several people met into cards in the inbox."""
