"""Requests: from text and options to the engine's jobs, and from those back to results."""
