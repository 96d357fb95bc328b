"""From the fields of a completion or chat request to what the engine is asked for."""

from dataclasses import dataclass, replace
from typing import Any

from shiftright.errors import ShiftrightError
from shiftright.generation.chat import Chat
from shiftright.generation.request import Request
from shiftright.inputs.texts import Prompt
from shiftright.model import Model
from shiftright.server.errors import Refusal
from shiftright.server.openai.messages import take_chat_options, take_messages
from shiftright.server.parsing.bodies import Fields
from shiftright.server.parsing.fields import engine_options, take
from shiftright.server.resources.limits import check_logprobs, refuse_above
from shiftright.server.resources.memory_costs import max_tokens
from shiftright.server.service import Service

MAX_TOP_LOGPROBS = 20
_ALIASES = {
    "max_tokens": "max_new_tokens",
    "max_completion_tokens": "max_new_tokens",
    "max_output_tokens": "max_new_tokens",
    "n": "num_return_sequences",
}
# These have no bearing on the text of the answer.
_IGNORED = (
    *("metadata", "store", "service_tier", "prediction"),
    *("prompt_cache_options", "prompt_cache_retention"),
)
# These would change it, and are accepted only with a value that asks for nothing.
_UNSUPPORTED: dict[str, list[Any]] = {
    "functions": [[]],
    "function_call": ["none", "auto"],
    "modalities": [["text"]],
    "reasoning_effort": ["none"],  # these two only without a chat
    "verbosity": ["medium"],
    "suffix": [""],
    "audio": [],
    "moderation": [],
    "web_search_options": [],
}


@dataclass(frozen=True)
class CompletionParameters:
    model_name: str
    request: Request
    prompts: list[Prompt]
    n: int  # choices per prompt
    keeps_best: bool  # more than n are sampled
    logprobs: bool
    streams: bool
    streams_usage: bool
    echo: bool = False
    echo_only: bool = False  # nothing is generated


def read_completion(service: Service, fields: Fields) -> CompletionParameters:
    name = service.registry.name(take(fields, "model", str, ""))
    logprobs = fields.get("logprobs", False) is not False
    if fields.get("logprobs") is True:
        fields["logprobs"] = 0
    if logprobs:
        fields["top_logprobs"] = take(fields, "logprobs", int)
    fields.pop("logprobs", None)
    echo = take(fields, "echo", bool, False)
    prompts = _take_prompts(fields, service.registry.models[name], echo)
    if echo and logprobs and service.registry.models[name].spec.encoder:
        message = "This model's encoder reads the prompt, which gives it no logprobs."
        raise Refusal(f"{message} Leave out echo.", "echo")
    echo_only = echo and fields.get("max_tokens") == 0
    if echo_only:
        fields["max_tokens"] = 1
    parameters = _read(service, name, fields, len(prompts), logprobs)
    return replace(parameters, prompts=prompts, echo=echo, echo_only=echo_only)


def read_chat(service: Service, fields: Fields) -> CompletionParameters:
    name = service.registry.name(take(fields, "model", str, ""))
    messages, chat_options = take_messages(fields), take_chat_options(fields)
    chat = Chat(service.registry.models[name].tokenizer, chat_options)
    has_format = {"response_format", "json_schema", "regex"} & fields.keys()
    if chat.calls and (chat.calls.offer.is_required or chat.calls.offer.is_strict or has_format):
        # They then become a grammar, which costs what a json_schema does.
        service.limits.check_option("tools", tuple(chat.calls.offer.callable.values()), "tools")
    logprobs = take(fields, "logprobs", bool, False)
    if fields.get("top_logprobs") and not logprobs:
        raise Refusal("top_logprobs needs logprobs to be true.", "top_logprobs")
    parameters = _read(service, name, fields, 1, logprobs, chat_options)
    return replace(parameters, prompts=[parameters.request.chat_prompt(messages)])


def _read(
    service: Service,
    name: str,
    fields: Fields,
    prompts: int,
    logprobs: bool,
    chat_options: dict[str, Any] | None = None,
) -> CompletionParameters:
    """Read all but the prompts, of which `prompts` is the number."""
    model, limits = service.registry.models[name], service.limits
    is_chat = chat_options is not None
    streams = take(fields, "stream", bool, False)
    streams_usage = take(take(fields, "stream_options", dict, {}), "include_usage", bool, False)
    best_of = take(fields, "best_of", int, 1)
    options = engine_options(_in_engine_terms(fields), limits, _ALIASES)
    if options.get("top_logprobs", 0) > MAX_TOP_LOGPROBS:
        param = "top_logprobs" if is_chat else "logprobs"
        raise Refusal(f"{param} may be at most {MAX_TOP_LOGPROBS}.", param)

    options |= chat_options or {}
    n = options.pop("num_return_sequences", 1)
    refuse_above(limits.n, n, "n", "--max-n")
    refuse_above(limits.n, best_of, "best_of", "--max-n")
    count = max(n, best_of)
    limits.check_texts(range(prompts * count), "prompt")
    if count > 1 and not options.get("return_alternatives"):
        single = model.request(options, is_chat).options
        if single.num_beams == 1 and (single.temperature == 0 or options.get("do_sample") is False):
            count = 1  # greedy choices are all the same
        elif single.num_beams == 1:
            options["do_sample"] = True
    request = limits.bound(model.request(options | {"num_return_sequences": count}, is_chat))
    if logprobs or request.options.top_logprobs:
        check_logprobs(prompts * count * max_tokens(request), request.options.top_logprobs)
    return CompletionParameters(name, request, [], n, count > n, logprobs, streams, streams_usage)


def _in_engine_terms(fields: Fields) -> Fields:
    fields = {name: value for name, value in fields.items() if name not in _IGNORED}
    for name, harmless in _UNSUPPORTED.items():
        if name in fields and fields.pop(name) not in harmless:
            message = f"This server does not support {name}. Leave it out."
            raise Refusal(message, name, code="unsupported_parameter")
    if "max_completion_tokens" in fields:
        fields.pop("max_tokens", None)  # its older name, which some clients fill in as well
    if type(fields.get("seed")) is int and -(2**63) <= fields["seed"] < 0:
        fields["seed"] += 2**64
    for name in "top_k", "max_tokens":
        if fields.get(name) == -1:  # "no limit", to the clients of vLLM and llama.cpp
            del fields[name]
    if fields.get("top_p") == 0:  # only the likeliest token
        fields |= {"top_p": 1, "top_k": 1}
    if isinstance(stop := fields.get("stop"), str | list):
        fields["stop"] = [one for one in ([stop] if isinstance(stop, str) else stop) if one != ""]
    if (schema := _schema(take(fields, "response_format", dict, {"type": "text"}))) is not None:
        if "json_schema" in fields:
            raise Refusal("Give either response_format or json_schema.", "response_format")
        fields["json_schema"] = schema
    return fields


def _schema(wanted: Fields) -> Any:
    match wanted:
        case {"type": "text"}:
            return None
        case {"type": "json_object"}:
            return {"type": "object"}
        case {"type": "json_schema", "json_schema": {"schema": dict(schema)}}:
            return schema
    raise Refusal(
        "response_format's type must be text, json_object, or json_schema with an object in "
        "json_schema.schema.",
        "response_format",
    )


def _take_prompts(fields: Fields, model: Model, is_echoed: bool) -> list[Prompt]:
    """Return the prompts without the padding that an attention_mask marks, and refuse any other."""
    given, mask = fields.pop("prompt", None), fields.pop("attention_mask", None)
    is_one = _is_prompt(given)
    if not (is_one or (isinstance(given, list) and given and all(map(_is_prompt, given)))):
        message = "prompt must be a string, a list of token ids, or a list of either."
        raise Refusal(message, "prompt")
    strip = model.padding(fields).strip
    try:
        if is_one:
            return [strip(given, mask)]
        if is_echoed and mask is None:
            # Evaluation tools cut a text into equal windows, and begin the first with an end token.
            return list(map(strip, given))
        return list(strip(given, mask))
    except ShiftrightError as error:
        raise Refusal(str(error), "prompt" if mask is None else "attention_mask") from None


def _is_prompt(value: Any) -> bool:
    are_ids = isinstance(value, list) and value and all(type(token) is int for token in value)
    return isinstance(value, str) or bool(are_ids)
