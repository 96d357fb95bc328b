"""Implementations of the protocols in shiftright.transformer.ops."""
