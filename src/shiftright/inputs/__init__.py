"""Checks on what callers give: texts, the values of options, and language codes."""
