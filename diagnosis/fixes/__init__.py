"""Fixes: proposed from diagnoses, measured in a dry run, approved by a person, applied, verified and rolled back."""
