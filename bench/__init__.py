"""Benchmarks. Run one as `python -m bench.NAME`; docs/figures.md has the results."""
