"""From a chat request's messages and tools to what `Model.chat` takes."""

from typing import Any

from shiftright.errors import ShiftrightError
from shiftright.inputs.messages import Message
from shiftright.inputs.tools import check_offer, check_tools
from shiftright.server.bodies import Fields
from shiftright.server.errors import Refusal
from shiftright.server.fields import take

_ROLES = ("system", "developer", "user", "assistant", "tool")


def take_messages(fields: Fields) -> list[Message]:
    return [_message(m, f"messages[{i}]") for i, m in enumerate(take(fields, "messages", list))]


def take_chat_options(fields: Fields) -> dict[str, Any]:
    """chat_template_kwargs and add_generation_prompt are vLLM's names."""
    variables = take(fields, "chat_template_kwargs", dict, {})
    variables |= take(fields, "template_variables", dict, {})
    continues = take(fields, "continue_final_message", bool, False)
    opens_answer = take(fields, "add_generation_prompt", bool, not continues)
    if continues and opens_answer:
        message = "add_generation_prompt opens a new message, so it must be false"
        raise Refusal(f"{message} with continue_final_message.", "add_generation_prompt")
    if not opens_answer:
        variables["add_generation_prompt"] = False
    return {"template_variables": variables, "continue_final_message": continues} | _tools(fields)


def _tools(fields: Fields) -> dict[str, Any]:
    tools, choice = take(fields, "tools", list, []), fields.pop("tool_choice", None)
    parallel = take(fields, "parallel_tool_calls", bool, True)
    try:
        tools = check_tools(tools)
    except ShiftrightError as error:
        raise Refusal(str(error), "tools") from None
    try:
        check_offer(tools, choice, parallel)
    except ShiftrightError as error:
        raise Refusal(str(error), "tool_choice") from None
    return {"tools": tools, "tool_choice": choice, "parallel_tool_calls": parallel}


def _message(message: Any, param: str) -> Message:
    if not isinstance(message, dict):
        raise Refusal(f"{param} must be an object with a role and content.", param)
    role, content = message.get("role"), message.get("content")
    if role == "function" or message.get("function_call"):
        raise Refusal(f"{param} is an old-style function call. Use tool_calls and tool.", param)
    if role not in _ROLES:
        raise Refusal(f"{param}.role must be system, developer, user, assistant or tool.", param)
    if isinstance(content, list):
        content = "\n".join(_text_of(part, f"{param}.content") for part in content)
    if content is None and role == "assistant":
        content = message.get("refusal") or ""
    if not isinstance(content, str):
        raise Refusal(f"{param}.content must be a string or a list of text parts.", param)
    about_tools = ("tool_call_id", "name") if role == "tool" else ("tool_calls",)
    kept = {key: message[key] for key in about_tools if message.get(key)}
    return {"role": "system" if role == "developer" else role, "content": content, **kept}


def _text_of(part: Any, param: str) -> str:
    match part:
        case {"type": "text", "text": str(text)} | {"type": "refusal", "refusal": str(text)}:
            return text
    raise Refusal(f"{param} may hold only text parts: these models read nothing else.", param)
