"""From a chat request's messages and tools to what `Model.chat` takes."""

from typing import Any

from shiftright.errors import ShiftrightError
from shiftright.generation.reasoning import EFFORT
from shiftright.inputs.messages import Message
from shiftright.inputs.tools import Tool, check_offer, check_tools
from shiftright.server.errors import Refusal
from shiftright.server.parsing.bodies import Fields
from shiftright.server.parsing.fields import take

_ROLES = ("system", "developer", "user", "assistant", "tool")
_TEXT_PARTS = ("text", "input_text", "output_text", "reasoning_text", "summary_text")
# No open model was trained on OpenAI's verbosity, so it is asked for in words.
_VERBOSITY = {"low": "Keep your answers short.", "medium": "", "high": "Give detailed answers."}


def take_messages(fields: Fields) -> list[Message]:
    given = enumerate(take(fields, "messages", list))
    messages = [_message(message, f"messages[{index}]") for index, message in given]
    if (hint := _VERBOSITY.get(take(fields, "verbosity", str, "medium"))) is None:
        raise Refusal("verbosity must be low, medium or high.", "verbosity")
    if hint and messages:  # in the first, because not every template takes a system message
        messages[0]["content"] = f"{hint}\n\n{messages[0]['content']}"
    return list(messages)


def text_of(content: Any, param: str) -> str:
    """Return a string as it is, and a list's parts joined by line breaks."""
    if isinstance(content, list):
        return "\n".join(_part_text(part, param) for part in content)
    if not isinstance(content, str):
        raise Refusal(f"{param} must be a string or a list of text parts.", param)
    return content


def take_chat_options(fields: Fields) -> dict[str, Any]:
    """Remove and return the options for the template, tools and reasoning.

    Some have vLLM's names.
    """
    variables = take(fields, "chat_template_kwargs", dict, {})
    variables |= take(fields, "template_variables", dict, {})
    continues = take(fields, "continue_final_message", bool, False)
    opens_answer = take(fields, "add_generation_prompt", bool, not continues)
    if continues and opens_answer:
        message = "add_generation_prompt opens a new message, so it must be false"
        raise Refusal(f"{message} with continue_final_message.", "add_generation_prompt")
    if not opens_answer:
        variables["add_generation_prompt"] = False
    options = {"template_variables": variables, "continue_final_message": continues}
    return options | _tools(fields) | _reasoning_effort(fields)


def _reasoning_effort(fields: Fields) -> dict[str, Any]:
    if (effort := fields.pop("reasoning_effort", None)) is None:
        return {}
    try:
        EFFORT.check("reasoning_effort", effort)
    except ShiftrightError as error:
        raise Refusal(str(error), "reasoning_effort") from None
    return {"reasoning_effort": effort}


def _tools(fields: Fields) -> dict[str, Any]:
    tools, choice = take(fields, "tools", list, []), fields.pop("tool_choice", None)
    parallel = take(fields, "parallel_tool_calls", bool, True)
    try:
        tools = check_tools(tools)
    except ShiftrightError as error:
        raise Refusal(str(error), "tools") from None
    try:
        if isinstance(choice, dict) and choice.get("type") == "allowed_tools":
            tools, choice = _allowed(tools, choice.get("allowed_tools"))
        check_offer(tools, choice, parallel)
    except ShiftrightError as error:
        raise Refusal(str(error), "tool_choice") from None
    return {"tools": tools, "tool_choice": choice, "parallel_tool_calls": parallel}


def _allowed(tools: list[Tool], wanted: Any) -> tuple[list[Tool], str]:
    """Return the tools that may be called, and the mode. The model is not shown the others."""
    match wanted:
        case {"mode": "auto" | "required" as mode, "tools": list(listed)}:
            names = {tool["function"]["name"] for tool in check_tools(listed)}
            allowed = [tool for tool in tools if tool["function"]["name"] in names]
            if len(allowed) < len(names):
                raise ShiftrightError("allowed_tools names a function that is not among the tools.")
            return allowed, mode
    raise ShiftrightError("allowed_tools needs a mode, auto or required, and a list of tools.")


def _message(message: Any, param: str) -> dict[str, Any]:
    if not isinstance(message, dict):
        raise Refusal(f"{param} must be an object with a role and content.", param)
    role, content = message.get("role"), message.get("content")
    if role == "function" or message.get("function_call"):
        raise Refusal(f"{param} is an old-style function call. Use tool_calls and tool.", param)
    if role not in _ROLES:
        raise Refusal(f"{param}.role must be system, developer, user, assistant or tool.", param)
    if content is None and role == "assistant":
        content = message.get("refusal") or ""
    about_tools = ("tool_call_id", "name") if role == "tool" else ("tool_calls",)
    kept = {key: message[key] for key in about_tools if message.get(key)}
    if role == "assistant" and (reasoning := message.get("reasoning_content")):
        kept["reasoning_content"] = text_of(reasoning, f"{param}.reasoning_content")
    content = text_of(content, f"{param}.content")
    return {"role": "system" if role == "developer" else role, "content": content, **kept}


def _part_text(part: Any, param: str) -> str:
    match part:
        case {"type": kind, "text": str(text)} if kind in _TEXT_PARTS:
            return text
        case {"type": "refusal", "refusal": str(text)}:
            return text
    raise Refusal(f"{param} may hold only text parts: these models read nothing else.", param)
