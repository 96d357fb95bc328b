"""Reads examples from files, turns them into token ids, and serves them in batches."""
