"""The admin's pages. Importing a module registers them."""

from sampling.admin import coverage, paths, stale

__all__ = ["coverage", "paths", "stale"]
