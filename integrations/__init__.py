"""The doors out: every call to another system leaves through here."""
