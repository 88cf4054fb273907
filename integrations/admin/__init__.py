"""The admin's pages. Importing a module registers them."""

from integrations.admin import channels

__all__ = ["channels"]
