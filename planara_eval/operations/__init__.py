"""What an operator does to a whole installation: watching it, pruning it, rotating keys, deleting a tenant."""
