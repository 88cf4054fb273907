"""The evidence gate: a baseline and a candidate on the same cases, checked by machine and then by a person."""
