"""Finds why a query failed, proposes and verifies fixes, and calibrates search. It uses `evals` and `knowledge`."""
