"""Decoding strategies. They ask for scores and never run a model."""
