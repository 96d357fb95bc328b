"""Chooses the model for a request, by name or by language."""
