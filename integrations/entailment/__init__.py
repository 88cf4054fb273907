"""The local entailment model: its files, its network, and the one process that holds it."""
