"""Decoding strategies and logits processors. They ask for scores and never run a model."""
