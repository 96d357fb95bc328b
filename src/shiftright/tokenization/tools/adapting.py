"""Restates tools, calls and results so that a template drops and refuses none of them."""

import hashlib
import json
import re
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from typing import Any

from shiftright.inputs.messages import Message
from shiftright.inputs.tools import Tool
from shiftright.tokenization.tools.call_format import SAMPLE_ID
from shiftright.tokenization.tools.support import ToolSupport

_INSTRUCTIONS = """You can call these tools:
{tools}

To call a tool, answer with its name and arguments in exactly this form:
<tool_call>
{{"name": "the tool's name", "arguments": {{"parameter": "value"}}}}
</tool_call>
When you have its result, or if you need no tool, answer in plain words."""
_SHORT_ID = re.compile("[A-Za-z0-9]{9}")  # templates that write ids refuse any other
_RESULT_TAGS = ("<tool_response>", "</tool_response>")


def adapt(
    messages: Sequence[Message],
    tools: Sequence[Tool],
    support: ToolSupport,
    special_pieces: Collection[str],
) -> tuple[list[Message], dict[str, Any]]:
    """Return the messages and variables to render. `messages` have passed check_messages."""
    form = support.call_format
    markers = sorted({*special_pieces, *_RESULT_TAGS, form.start_marker, form.end_marker})
    adapted = [_with_markers_broken(one, markers) for one in _with_results_in_order(messages)]
    if form.separator is None:
        adapted = list(_one_call_per_turn(adapted))
    if any(SAMPLE_ID in part for part in form.parts):
        adapted = list(map(_with_short_ids, adapted))
    if not support.writes_results:
        adapted = _with_results_from_user(adapted)
    adapted = [_with_calls_restated(message, support) for message in adapted]
    if not tools:
        return adapted, {}
    if support.tools_variable:
        return adapted, {support.tools_variable: list(tools)}
    return _with_tools_listed(adapted, [tool["function"] for tool in tools], support), {}


def without_call_syntax(
    messages: Sequence[Message], special_pieces: Collection[str]
) -> list[Message]:
    """Tell of calls and results in the user's turn, for a model that may now call no tool.

    It would otherwise copy the tags around them, or its own earlier call.
    """
    told: list[Message] = []
    for message in _one_call_per_turn(_with_results_in_order(messages)):
        if message["role"] == "tool":
            result = _with_markers_broken(message, sorted(special_pieces))["content"]
            _add_to_user_turn(told, f"The tool returned: {_as_json(result)}")
        elif message["role"] == "user":
            _add_to_user_turn(told, message["content"])
        else:
            calls = message.get("tool_calls", ())
            if message["content"] or not calls:
                told.append({key: value for key, value in message.items() if key != "tool_calls"})
            for function in (call["function"] for call in calls):
                arguments = _json(function["arguments"])
                _add_to_user_turn(told, f"The tool {function['name']} was given {arguments}.")
    if messages[-1]["role"] == "tool":
        _add_to_user_turn(told, "Use this to answer.")
    return told


def _add_to_user_turn(messages: list[Message], text: str) -> None:
    """Add to the user's turn, or begin one. Some templates insist that turns alternate."""
    is_open = messages and messages[-1]["role"] == "user"
    before = messages.pop()["content"] + "\n\n" if is_open else ""
    messages.append({"role": "user", "content": before + text})


def _as_json(text: str) -> str:
    """Quote a text that is not JSON already, so that it is plain where it ends."""
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return _json(text)
    return text


def _with_markers_broken(message: Message, markers: Sequence[str]) -> Message:
    """Put a space into each marker that a tool's result spells.

    A result may quote anyone's text, which must not end its turn or pass for a call.
    """
    if message["role"] != "tool":
        return message
    text = message["content"]
    for marker in markers:
        if len(marker.strip()) > 1:
            text = text.replace(marker, f"{marker[0]} {marker[1:]}")
    return {**message, "content": text}


def _one_call_per_turn(messages: list[Message]) -> Iterator[Message]:
    """Split a message with several calls into one per call, each followed by its result."""
    waiting: deque[Message] = deque()  # the calls still to come, one to a message
    for message in messages:
        calls = message.get("tool_calls", ())
        if message["role"] == "tool":
            if waiting:
                yield waiting.popleft()
            yield message
            continue
        while waiting:
            yield waiting.popleft()
        for index, call in enumerate(calls):
            text = "" if index else message["content"]
            waiting.append({**message, "content": text, "tool_calls": [call]})
        if not calls:
            yield message
    yield from waiting


def _with_short_ids(message: Message) -> Message:
    def short(given: str) -> str:
        digest = hashlib.sha256(given.encode(errors="replace")).hexdigest()
        return given if _SHORT_ID.fullmatch(given) else digest[:9]

    if message["role"] == "tool":
        return {**message, "tool_call_id": short(message.get("tool_call_id", ""))}
    calls = [call | {"id": short(call.get("id", ""))} for call in message.get("tool_calls", ())]
    return {**message, "tool_calls": calls} if calls else message


def _with_calls_restated(message: Message, support: ToolSupport) -> Message:
    if not (calls := message.get("tool_calls")):
        return message
    if not support.writes_calls:
        written = support.call_format.write(call["function"] for call in calls)
        rest = {key: value for key, value in message.items() if key != "tool_calls"}
        return rest | {"content": f"{message['content']}\n{written}".lstrip()}
    if support.takes_arguments_as_text:
        return {**message, "tool_calls": list(map(_with_arguments_as_text, calls))}
    return message


def _with_arguments_as_text(call: dict[str, Any]) -> dict[str, Any]:
    function = call["function"]
    return call | {"function": function | {"arguments": _json(function["arguments"])}}


def _with_results_in_order(messages: Sequence[Message]) -> list[Message]:
    """Sort results into the order of their calls, since most templates write no ids."""
    ordered: list[Message] = []
    places: dict[str | None, int] = {}  # by the call's id
    for are_results, run in groupby(messages, lambda message: message["role"] == "tool"):
        if are_results:
            ordered += sorted(run, key=lambda result: places.get(result.get("tool_call_id"), 0))
        else:
            ordered += run
            places = {call.get("id"): i for i, call in enumerate(ordered[-1].get("tool_calls", ()))}
    return ordered


def _with_results_from_user(messages: list[Message]) -> list[Message]:
    """Merge results into the user's turn, since some templates insist that turns alternate."""
    merged: list[Message] = []
    for _, run in groupby(messages, lambda message: message["role"] in ("user", "tool")):
        turn = list(run)
        if any(message["role"] == "tool" for message in turn):
            turn = [{"role": "user", "content": "\n".join(map(_tagged_if_result, turn))}]
        merged += turn
    return merged


def _tagged_if_result(message: Message) -> str:
    text: str = message["content"]
    opening, closing = _RESULT_TAGS
    return f"{opening}\n{text}\n{closing}" if message["role"] == "tool" else text


def _with_tools_listed(
    messages: list[Message], functions: list[Any], support: ToolSupport
) -> list[Message]:
    first, *rest = messages
    role = "system" if support.takes_system_message else "user"
    if first["role"] != role:
        first, rest = {"role": role, "content": ""}, messages
    if support.takes_tools_in_message:
        return [{**first, "tools": _json(functions)}, *rest]
    instructions = _INSTRUCTIONS.format(tools="\n".join(map(_json, functions)))
    own = first["content"]
    parts = [own, instructions] if role == "system" else [instructions, own]
    return [{**first, "content": "\n\n".join(filter(None, parts))}, *rest]


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
