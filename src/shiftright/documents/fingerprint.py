"""Tells whether two runs would translate alike."""

import hashlib
import secrets
from dataclasses import fields

from shiftright.generator import Generator


def digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:32]


def fingerprint(generator: Generator) -> str:
    """Differs with the options, the task's prompt, the weights and the precision."""
    job = generator.submit_scoring("1, 2, 3.", range(5, 13), "A test sentence")
    scores = [
        round(logprob, 2) for logprob in generator.logprobs(job)
    ]  # processors differ a little
    options, task = generator.options, generator.task
    values = ((field, getattr(options, field.name)) for field in fields(options))
    chosen = [(field.name, value) for field, value in values if value != field.default]
    # Nothing tells whether a callback is the same as in the last run.
    unique = secrets.token_hex() if options.logits_callback else ""
    return digest(chosen, task.prefix, task.suffix, task.source_language, scores, unique)
