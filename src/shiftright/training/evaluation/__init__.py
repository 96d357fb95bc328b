"""Scores a model on validation data during a run, and on test data after it."""
