"""Limits on what requests may use: sizes, memory and places."""
