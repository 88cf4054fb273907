"""The admin's pages. Importing a module registers them."""
