"""From the fields of a Responses request to those of a chat completion."""

from collections.abc import Iterator
from typing import Any

from shiftright.server.errors import Refusal
from shiftright.server.openai.messages import text_of
from shiftright.server.openai.responses.history import History
from shiftright.server.openai.shapes import Json
from shiftright.server.parsing.bodies import Fields
from shiftright.server.parsing.fields import take

_STATEFUL = ("previous_response_id", "conversation", "prompt", "background", "context_management")
_FOR_CHAT_ONLY = ("messages", "response_format", "n", "num_return_sequences", "best_of")
# These concern what the server stores, or tools that OpenAI runs itself.
_IGNORED = ("truncation", "max_tool_calls", "storage_routing")
_REFERENCES: list[Json] = [{}, {"type": None}, {"type": "item_reference"}]  # beside an id
_FUNCTION_KEYS = ("name", "description", "parameters", "strict")


def as_chat_fields(given: Fields, history: History) -> Fields:
    fields = {name: value for name, value in given.items() if name not in _IGNORED}
    _refuse_unsupported(fields)
    instructions = take(fields, "instructions", str, "")
    system = [{"role": "system", "content": instructions}] if instructions else []
    fields["messages"] = _messages([*system, *_items(fields.pop("input", None), history)])
    if not fields["messages"]:
        raise Refusal("The request has no input.", "input")
    tools = enumerate(take(fields, "tools", list, []))
    fields["tools"] = [_tool(tool, f"tools[{index}]") for index, tool in tools]
    if "tool_choice" in fields:
        fields["tool_choice"] = _tool_choice(fields["tool_choice"])
    text, reasoning = take(fields, "text", dict, {}), take(fields, "reasoning", dict, {})
    renamed = {
        "response_format": _response_format(text.get("format")),
        "verbosity": text.get("verbosity"),
        "reasoning_effort": reasoning.get("effort"),
    }
    if "message.output_text.logprobs" in take(fields, "include", list, []):
        renamed["logprobs"] = True
    elif not fields.get("logprobs"):
        fields.pop("top_logprobs", None)
    return fields | {name: value for name, value in renamed.items() if value is not None}


def _refuse_unsupported(fields: Fields) -> None:
    for name in _STATEFUL:
        if fields.pop(name, None):
            raise Refusal(
                f"This server stores no responses, so it does not support {name}. Send the whole "
                "conversation as input, with the output of earlier responses.",
                name,
                code="unsupported_parameter",
            )
    for name in _FOR_CHAT_ONLY:
        if name in fields:
            message = f"{name} is not a field of /v1/responses. Use /v1/chat/completions."
            raise Refusal(message, name, code="unsupported_parameter")


def _items(given: Any, history: History) -> Iterator[Json]:
    """Yield each item as a chat message, or as a part of the assistant's."""
    if isinstance(given, str):
        given = [{"role": "user", "content": given}]
    if not isinstance(given, list | None):
        raise Refusal("input must be a string or a list of items.", "input")
    for index, item in enumerate(given or ()):
        param = f"input[{index}]"
        match item:
            case {"id": str(item_id), **rest} if rest in _REFERENCES:
                if found := history.find(item_id, param):
                    yield _item(found, param)
            case _:
                yield _item(item, param)


def _item(item: Any, param: str) -> Json:
    match item:
        case {"role": "system" | "developer" | "user" | "assistant" as role, "content": content}:
            role = "system" if role == "developer" else role
            return {"role": role, "content": text_of(content, f"{param}.content")}
        case {"type": "function_call", "call_id": str(call_id), "name": str(name)}:
            function = {"name": name, "arguments": item.get("arguments")}
            return {"role": "assistant", "tool_calls": [{"id": call_id, "function": function}]}
        case {"type": "function_call_output", "call_id": str(call_id), "output": output}:
            text = text_of(output, f"{param}.output")
            return {"role": "tool", "tool_call_id": call_id, "content": text}
        case {"type": "reasoning"}:
            parts = item.get("content") or item.get("summary") or ""
            return {"role": "assistant", "reasoning_content": text_of(parts, param)}
    raise Refusal(
        f"{param} must be a message with a role and content, a function_call with a call_id and a "
        "name, a function_call_output with a call_id and an output, or reasoning.",
        param,
    )


def _messages(items: list[Json]) -> list[Json]:
    """Join the items of an assistant's turn, and system messages, as templates may take one."""
    messages: list[Json] = []
    for item in items:
        role = item["role"]
        if role not in ("system", "assistant") or not messages or messages[-1]["role"] != role:
            messages.append(item)
            continue
        last = messages[-1]
        last.setdefault("tool_calls", []).extend(item.get("tool_calls", ()))
        for key in "content", "reasoning_content":
            if item.get(key):
                last[key] = f"{last[key]}\n\n{item[key]}" if last.get(key) else item[key]
    return messages


def _tool(tool: Any, param: str) -> Json:
    match tool:
        case {"type": "function", "name": _}:
            function = {key: tool[key] for key in _FUNCTION_KEYS if key in tool}
            return {"type": "function", "function": function}
    raise Refusal(
        f'{param} must be like {{"type": "function", "name": "f"}}. This server runs no tools of '
        "its own.",
        param,
    )


def _tool_choice(choice: Any) -> Any:
    match choice:
        case {"type": "allowed_tools", "tools": list(tools)}:
            allowed = [_tool(tool, "tool_choice") for tool in tools]
            mode = choice.get("mode", "auto")
            return {"type": "allowed_tools", "allowed_tools": {"mode": mode, "tools": allowed}}
        case dict():
            return _tool(choice, "tool_choice")
    return choice


def _response_format(wanted: Any) -> Json | None:
    match wanted:
        case None | {"type": "text"}:
            return None
        case {"type": "json_object"}:
            return {"type": "json_object"}
        case {"type": "json_schema", "schema": dict(schema)}:
            return {"type": "json_schema", "json_schema": {"schema": schema}}
    raise Refusal(
        "text.format's type must be text, json_object, or json_schema with an object in schema.",
        "text.format",
    )
