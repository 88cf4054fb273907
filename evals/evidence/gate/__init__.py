"""The gate itself and `compare_runs`: no Django, database, network or credentials."""
