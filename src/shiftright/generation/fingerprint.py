"""Tells whether two runs would decode alike."""

import hashlib
import secrets
from dataclasses import fields

from shiftright.generation.request import Request

_IGNORED_OPTIONS = ("cache_salt", "pad_token_id", "merge_beams")


def digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:32]


def fingerprint(request: Request) -> str:
    """Return a hash of the options, the task's prompt, the weights, adapters and precision."""
    request.run([job := request.scoring("1, 2, 3.", list(range(5, 13)), "A test sentence")])
    scores = [round(logprob, 2) for logprob in job.logprobs]  # processors differ a little
    adapters = request.adapter_digests  # a slight one may leave those scores as they were
    return digest(*_settings(request), scores, _callback_nonce(request), *adapters)


def settings_digest(request: Request) -> str:
    """Return a hash of the options, the task's prompt and the weights, the same on any machine."""
    return digest(*_settings(request), request.weights_digest, _callback_nonce(request))


def _settings(request: Request) -> tuple[object, ...]:
    options, task = request.options, request.task
    values = ((field, getattr(options, field.name)) for field in fields(options))
    chosen = [
        (field.name, value)
        for field, value in values
        if value != field.default and field.name not in _IGNORED_OPTIONS
    ]
    return chosen, task.prefix, task.suffix, task.source_language


def _callback_nonce(request: Request) -> str:
    """Return a random string if there is a callback, which may differ from the last run's."""
    return secrets.token_hex() if request.options.logits_callback else ""
