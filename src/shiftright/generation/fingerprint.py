"""Tells whether two runs would decode alike."""

import hashlib
import secrets
from dataclasses import fields

from shiftright.generation.request import Request

_NO_REASON_TO_REDO = ("cache_salt", "pad_token_id", "merge_beams")


def digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:32]


def fingerprint(request: Request) -> str:
    """Differs with the options, the task's prompt, the weights, any adapter and the precision."""
    request.run([job := request.scoring("1, 2, 3.", list(range(5, 13)), "A test sentence")])
    scores = [round(logprob, 2) for logprob in job.logprobs]  # processors differ a little
    adapters = request.adapter_digests  # a slight one may leave those scores as they were
    return digest(*_asked_for(request), scores, _unless_repeatable(request), *adapters)


def settings_digest(request: Request) -> str:
    """Differs with the options, the task's prompt and the weights, and is the same anywhere."""
    return digest(*_asked_for(request), request.weights_digest, _unless_repeatable(request))


def _asked_for(request: Request) -> tuple[object, ...]:
    options, task = request.options, request.task
    values = ((field, getattr(options, field.name)) for field in fields(options))
    chosen = [
        (field.name, value)
        for field, value in values
        if value != field.default and field.name not in _NO_REASON_TO_REDO
    ]
    return chosen, task.prefix, task.suffix, task.source_language


def _unless_repeatable(request: Request) -> str:
    """Nothing tells whether a callback is the same as in the last run."""
    return secrets.token_hex() if request.options.logits_callback else ""
