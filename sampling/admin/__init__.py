"""The admin's pages. Importing a module registers them."""

from sampling.admin import coverage, feedback, inbox, paths, promotion, stale  # noqa: F401
