"""The admin site, the base of every namespace's page, and the pages about access."""
