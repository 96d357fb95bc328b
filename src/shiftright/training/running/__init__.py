"""Runs the training loop, and reports its progress."""
