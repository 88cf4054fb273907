"""Every call to another system: HTTP, models and alert channels."""
