"""Repeats a run from its fields, and keeps the page of its trace for the client to open."""

from functools import partial
from typing import Any

from shiftright import documents
from shiftright.model import Model
from shiftright.server.openai.messages import take_chat_options, take_messages
from shiftright.server.parsing.bodies import Fields
from shiftright.server.parsing.fields import engine_options, take
from shiftright.server.resources.limits import refuse_above
from shiftright.server.resources.memory_costs import document_bytes, trace_bytes
from shiftright.server.service import Service

_TRACE_HEADERS = {
    "Content-Type": "text/html; charset=utf-8",
    "Content-Security-Policy": "frame-ancestors 'none'",  # the page carries the rest itself
}

Call = tuple[Any, dict[str, Any]]  # the input of `Model.explain`, and its options


def explain(service: Service, fields: Fields) -> dict[str, str]:
    model = service.registry.models[service.registry.name(take(fields, "model", str, ""))]
    narrowed = {name: take(fields, name, list) for name in ("layers", "heads") if name in fields}
    source, target = (take(fields, name, str, "") or None for name in ("source", "target"))
    if source or target:
        given, options = _admit_translation(service, model, fields, source, target)
    elif "messages" in fields:
        given, options = _admit_chat(service, model, fields)
    else:
        given, options = _admit_prompt(service, model, fields)
    trace = model.explain(given, source, target, bound=service.limits.bound, **narrowed, **options)
    token = service.downloads.add(trace.html(), _TRACE_HEADERS)
    return {"url": f"explain/{token}", "text": trace.text}


def _admit_prompt(service: Service, model: Model, fields: Fields) -> Call:
    prompt, options = take(fields, "prompt", str), engine_options(fields, service.limits)
    request = service.limits.bound(model.request(options))
    service.limits.generation(request, prompt, "The text")
    service.memory.reserve(trace_bytes(request))
    return prompt, options


def _admit_chat(service: Service, model: Model, fields: Fields) -> Call:
    messages, options = take_messages(fields), take_chat_options(fields)
    service.limits.check_option("tools", tuple(options["tools"]), "tools")
    options |= engine_options(fields, service.limits)
    request = service.limits.bound(model.request(options, chat=True))
    service.limits.generation(request, request.chat_prompt(messages), "The conversation")
    service.memory.reserve(trace_bytes(request))
    return messages, options


def _admit_translation(
    service: Service, model: Model, fields: Fields, source: str | None, target: str | None
) -> Call:
    text, format = take(fields, "prompt", str), take(fields, "format", str, "text")
    limits = service.limits
    options = engine_options(fields, limits)
    request = limits.bound(model.translator(source, target, **options).request)
    service.memory.reserve(trace_bytes(request) + document_bytes(len(text)))
    tokens = request.count_tokens(text)
    refuse_above(limits.input_tokens, tokens, "The number of tokens", "--max-input-tokens")
    if format != "text":
        options["translate"] = partial(documents.translate_text, format=format, name="the text")
    return text, options
