"""Tells people and services what happened: one module for each kind of channel, and their deliveries."""
