"""Parses a request's body into fields, and checks their values."""
