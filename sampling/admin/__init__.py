"""The admin's pages. Importing a module registers them."""

from sampling.admin import paths  # noqa: F401
