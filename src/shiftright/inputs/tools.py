"""Checks the tools that a chat offers the model, and the caller's choice among them."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from shiftright.errors import ShiftrightError
from shiftright.inputs.kinds import SCHEMA, SWITCH

Tool = Mapping[str, Any]  # {"type": "function", "function": {"name": ..., "parameters": ...}}

_NAME = re.compile(r"[\w.:/-]{1,128}")


@dataclass(frozen=True)
class ToolOffer:
    tools: Sequence[Tool]  # all that the prompt lists
    callable: Mapping[str, Mapping[str, Any]]  # the functions that may be called, by name
    is_required: bool  # the answer must be a call
    is_single: bool  # it may hold only one

    @property
    def is_strict(self) -> bool:
        return any(function.get("strict") for function in self.callable.values())


def check_tools(tools: Any) -> list[Tool]:
    """Return the tools in OpenAI's shape. Each may also be given as its function alone."""
    if not isinstance(tools, list | tuple):
        raise ShiftrightError("tools must be a list of functions, each with a name.")
    checked = [_check_tool(tool, f"tools[{i}]") for i, tool in enumerate(tools)]
    if len({tool["function"]["name"] for tool in checked}) < len(checked):
        raise ShiftrightError("Two of the tools have the same name. Give each its own.")
    return checked


def check_offer(tools: Sequence[Tool], choice: Any, parallel: Any) -> ToolOffer | None:
    """Apply `tool_choice` and `parallel_tool_calls`. Return None if no tool may be called."""
    is_single = parallel is not None and not SWITCH.check("parallel_tool_calls", parallel)
    functions = {tool["function"]["name"]: tool["function"] for tool in tools}
    match choice:
        case "none":
            return None
        case None | "auto":
            return ToolOffer(tools, functions, False, is_single) if tools else None
        case "required" if tools:
            return ToolOffer(tools, functions, True, is_single)
        case "required":
            raise ShiftrightError("tool_choice is required, but there are no tools. Give some.")
        case str(name) | {"type": "function", "function": {"name": str(name)}}:
            if name not in functions:
                raise ShiftrightError(
                    f"tool_choice names {name!r:.60}, which is not one of the tools."
                )
            return ToolOffer(tools, {name: functions[name]}, True, True)
    raise ShiftrightError(
        'tool_choice must be auto, none, required, or like {"type": "function", "function": '
        '{"name": "f"}}.'
    )


def _check_tool(tool: Any, label: str) -> Tool:
    function = tool.get("function", tool) if isinstance(tool, dict) else None
    if not isinstance(function, dict) or tool.get("type", "function") != "function":
        raise ShiftrightError(
            f'{label} must be like {{"type": "function", "function": {{"name": "f"}}}}.'
        )
    if not isinstance(name := function.get("name"), str) or not _NAME.fullmatch(name):
        raise ShiftrightError(f"{label} needs a name of up to 128 letters, digits, or _ - . : /")
    if not SCHEMA.accepts(function):
        raise ShiftrightError(f"{label} may hold only what JSON can.")
    parameters = function.get("parameters")
    if parameters is not None and not _describes_object(parameters):
        raise ShiftrightError(f"The parameters of {label} must be the JSON schema of an object.")
    # A copy, so that the caller may change theirs, and without the fields that clients leave null.
    copy = {
        key: value for key, value in json.loads(json.dumps(function)).items() if value is not None
    }
    return {"type": "function", "function": copy}


def _describes_object(schema: Any) -> bool:
    return isinstance(schema, dict) and schema.get("type", "object") == "object"
