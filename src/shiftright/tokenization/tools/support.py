"""Finds out what a chat template does with tools, by having it render samples."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from shiftright.errors import ShiftrightError
from shiftright.families.prompting import Fill
from shiftright.inputs.messages import Message
from shiftright.tokenization.tools.call_format import (
    LISTED,
    SAMPLE_ID,
    TAGGED,
    CallFormat,
    read_format,
)

_NAME, _TEXT = "sample_function", "Sample text"
_ARGUMENTS = {"sample_key": "sample_value"}
_KEY = {"sample_key": {"type": "string", "description": "A key."}}
_SCHEMA = {"type": "object", "properties": _KEY, "required": ["sample_key"]}
_TOOL = {"type": "function", "function": {"name": _NAME, "description": "", "parameters": _SCHEMA}}
_QUESTION = {"role": "user", "content": "A question"}
_TOOLS_VARIABLES = ("tools", "xml_tools")
# A template that lists tools but writes no calls gives its format away by a tag in its prompt.
_FORMAT_BY_TAG = {"<tool_call>": TAGGED, "<|tool|>": LISTED}


@dataclass(frozen=True)
class ToolSupport:
    """What a template does with tools. The defaults describe one that knows none."""

    takes_system_message: bool
    tools_variable: str | None = None  # where it looks for the tools
    takes_tools_in_message: bool = False  # or else, under the key "tools" of a system message
    call_format: CallFormat = TAGGED
    writes_calls: bool = False
    takes_arguments_as_text: bool = False
    writes_results: bool = False

    @property
    def knows_tools(self) -> bool:
        return bool(self.tools_variable or self.takes_tools_in_message)


def probe(fill: Fill) -> ToolSupport:
    def render(messages: Sequence[Message], **variables: Any) -> str:
        try:
            return fill(messages, variables)
        except ShiftrightError:
            return ""

    system = {"role": "system", "content": _TEXT}
    unaware = ToolSupport(takes_system_message=_TEXT in render([system, _QUESTION]))
    for variable in *_TOOLS_VARIABLES, None:
        variables = {variable: [_TOOL]} if variable else {}
        opening = [] if variable else [system | {"tools": json.dumps([_TOOL])}]
        if _NAME in (prompt := render([*opening, _QUESTION], **variables)):
            break
    else:
        return unaware
    support = replace(unaware, tools_variable=variable, takes_tools_in_message=not variable)

    def history(*messages: Message) -> str:
        return render([*opening, _QUESTION, *messages], **variables, add_generation_prompt=False)

    for as_text in False, True:
        call = _calling(as_text, 1)
        if found := _written_format(history, prompt, as_text):
            support = replace(
                support, call_format=found, writes_calls=True, takes_arguments_as_text=as_text
            )
            break
    else:
        named = [form for tag, form in _FORMAT_BY_TAG.items() if tag in prompt]
        # If it asks for calls that cannot be read, it is better not to show it the tools.
        if not named or _ARGUMENTS["sample_key"] in history(_calling(False, 1)):
            return unaware
        support, call = replace(support, call_format=named[0]), {"role": "assistant", "content": ""}
    result = {"role": "tool", "tool_call_id": SAMPLE_ID, "name": _NAME, "content": _TEXT}
    return replace(support, writes_results=_TEXT in history(call, result))


def _written_format(history: Callable[..., str], prompt: str, as_text: bool) -> CallFormat | None:
    """Infer the call format by comparing a rendered call with a rendered plain answer."""
    before, _, after = history({"role": "assistant", "content": _TEXT}).partition(_TEXT)

    def answer(count: int) -> str | None:
        whole = history(_calling(as_text, count)).rstrip()
        for start in before.rstrip(), prompt.rstrip():
            if start and whole.startswith(start) and whole.endswith(after.strip()):
                return whole.removeprefix(start).removesuffix(after.strip()).strip()
        return None

    one = answer(1)
    return read_format(one, answer(2), _NAME, json.dumps(_ARGUMENTS)) if one else None


def _calling(as_text: bool, count: int) -> dict[str, Any]:
    function = {"name": _NAME, "arguments": json.dumps(_ARGUMENTS) if as_text else _ARGUMENTS}
    call = {"id": SAMPLE_ID, "type": "function", "function": function}
    return {"role": "assistant", "content": "", "tool_calls": [call] * count}
