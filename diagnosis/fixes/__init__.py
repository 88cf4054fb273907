"""Fixes: proposed from diagnoses, tried, approved by a person, applied, verified and rolled back."""
