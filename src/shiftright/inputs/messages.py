"""Checks a chat's messages, and brings tool calls and results into transformers' shape."""

import json
from collections.abc import Mapping
from typing import Any

from shiftright.errors import ShiftrightError

Message = Mapping[str, Any]


def is_messages(given: Any) -> bool:
    """Check whether the input is one conversation, and not a prompt or a list of inputs."""
    first = given[0] if isinstance(given, list | tuple) and given else None
    return isinstance(first, Mapping) and "input_ids" not in first


def check_shape(messages: Any) -> None:
    is_list = isinstance(messages, list | tuple)
    if not is_list or not messages or not all(map(_is_message, messages)):
        raise ShiftrightError('Messages must be a list like [{"role": "user", "content": "Hi"}].')


def check_messages(messages: Any) -> list[Message]:
    """Return checked messages. A call's arguments may be JSON text, and become a dict."""
    check_shape(messages)
    return [_with_checked_calls(one, f"messages[{i}]") for i, one in enumerate(messages)]


def _is_message(message: Any) -> bool:
    if not isinstance(message, Mapping) or not isinstance(message.get("role"), str):
        return False
    content = message.get("content")
    return isinstance(content, str) or (content is None and "tool_calls" in message)


def _with_checked_calls(message: Message, label: str) -> Message:
    # Templates take a message with this key for a call, even if its value is empty.
    checked = {key: value for key, value in message.items() if key != "tool_calls"}
    checked["content"] = message.get("content") or ""
    if calls := message.get("tool_calls"):
        if message["role"] != "assistant" or not isinstance(calls, list | tuple):
            raise ShiftrightError(f"{label}.tool_calls must be a list, in an assistant's message.")
        checked["tool_calls"] = [
            _check_call(call, f"{label}.tool_calls[{i}]") for i, call in enumerate(calls)
        ]
    if not isinstance(checked.get("reasoning_content"), str | None):
        raise ShiftrightError(f"{label}.reasoning_content must be a string.")
    if not isinstance(checked.get("tool_call_id", ""), str):
        raise ShiftrightError(f"{label}.tool_call_id must be a string.")
    return checked


def _check_call(call: Any, label: str) -> dict[str, Any]:
    function = call.get("function", call) if isinstance(call, Mapping) else None
    if not isinstance(function, Mapping) or not isinstance(function.get("name"), str):
        raise ShiftrightError(
            f'{label} must be like {{"id": "1", "function": {{"name": "f", "arguments": {{}}}}}}.'
        )
    if not isinstance(call.get("id", ""), str):
        raise ShiftrightError(f"{label}.id must be a string.")
    arguments = as_arguments(function.get("arguments") or {})
    if arguments is None:
        raise ShiftrightError(f"The arguments of {label} must be a JSON object, or its text.")
    named = {"id": call["id"]} if "id" in call else {}
    checked = {"name": function["name"], "arguments": arguments}
    return {**named, "type": "function", "function": checked}


def as_arguments(value: Any) -> dict[str, Any] | None:
    """Return a JSON object that is given as a dict or as text, and None for anything else."""
    try:
        arguments = json.loads(value) if isinstance(value, str) else value
        # Python also reads NaN and half a surrogate pair, which it could not send on.
        json.dumps(arguments, ensure_ascii=False, allow_nan=False).encode()
    except (TypeError, ValueError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) else None
