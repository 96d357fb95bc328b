"""Implementations of the protocols in shiftright.ops."""
