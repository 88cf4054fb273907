"""Drafts queries from the chunks of a manual, by rule or by model, and checks them. Nothing here is stored."""
