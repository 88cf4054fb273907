"""The admin's first page: what broke, what awaits a person, and how things have gone."""
