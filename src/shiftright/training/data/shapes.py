"""From the fields of one row to an example: a pair, a prompt and its answer, a chat or a text."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, TypedDict

from shiftright.training.data.pairs import PROMPTED_NAMES, PairFiles, TextPair


class Prompted(NamedTuple):
    """A pair whose keys say that it is no translation. It keeps the space around its sides."""

    prompt: str
    completion: str


class ChatExample(TypedDict):
    messages: list[dict[str, Any]]  # an answer with a "weight" of 0 is not learned
    tools: Any


Example = TextPair | ChatExample | str
Shape = tuple[str, ...]  # the keys or columns that make an example, in small letters

MESSAGES, TEXT = ("messages",), ("text",)
SHAREGPT = [("conversations",), ("conversation",)]
_ALPACA = [("instruction", "output"), ("instruction", "response")]
_IDENTIFIERS = {"", "id", "idx", "index", "uuid", "unnamed: 0"}
_SPEAKERS = {  # ShareGPT's, with their roles
    **dict.fromkeys(["human", "user"], "user"),
    **dict.fromkeys(["gpt", "chatgpt", "bing", "bard", "model", "assistant"], "assistant"),
    **dict.fromkeys(["observation", "function_response", "tool"], "tool"),
    "system": "system",
}


def shapes_of(files: PairFiles) -> list[Shape]:
    """Return the shapes that a row may have. The first that it has is taken."""
    prompt, completion, text = (name and name.lower() for name in files.columns)
    if text:
        return [(text,)]
    if prompt or completion:
        usual = [*PROMPTED_NAMES, *_ALPACA, ("source", "target")]
        pairs = [(prompt or first, completion or second) for first, second in usual]
        return list(dict.fromkeys(pair for pair in pairs if pair[0] != pair[1]))
    later = [] if files.reads_as_format_2 else [*SHAREGPT, *_ALPACA]
    return [MESSAGES, *files.names(), *PROMPTED_NAMES, *later, TEXT]


def find_shape(fields: Mapping[str, Any], shapes: Iterable[Shape]) -> Shape | None:
    found = [shape for shape in shapes if fields.keys() >= set(shape)]
    # A data set of several kinds of row leaves the keys of the others null.
    return min(found, key=lambda shape: all(fields[key] is None for key in shape), default=None)


def may_hold_answers(fields: Mapping[str, Any]) -> bool:
    """Check whether a row with a text has another field that could be the answer to learn."""
    others = (value for key, value in fields.items() if key not in {*TEXT, *_IDENTIFIERS})
    return any(value is not None and not isinstance(value, dict) for value in others)


def to_example(fields: Mapping[str, Any], shape: Shape, files: PairFiles) -> Example | None:
    """Return the row's example, or None if a value is of the wrong kind."""
    values, is_chosen = [fields.get(key) for key in shape], any(files.columns)
    try:
        if len(shape) == 1 and (is_chosen or shape == TEXT):
            return _text(values[0])
        if shape == MESSAGES:
            return _conversation(values[0], fields)
        if shape in SHAREGPT:
            return _conversation(_with_system(_messages(values[0]), fields), fields)
        if shape in _ALPACA and not is_chosen:
            return _alpaca(_text(values[0]), _label(values[1]), fields)
        if shape not in PROMPTED_NAMES and not is_chosen:
            return _text(values[0]).strip(), _text(values[1]).strip()
        if isinstance(values[0], list):  # both sides are messages
            prompt, completion = map(_messages, values)
            return _conversation([*(m | {"weight": 0} for m in prompt), *completion], fields)
        pair = Prompted(_text(values[0]), _label(values[1]))
    except (ValueError, TypeError, KeyError, RecursionError):
        return None
    return (pair[0].strip(), pair[1].strip()) if is_chosen and any(files.languages) else pair


def _alpaca(instruction: str, answer: str, fields: Mapping[str, Any]) -> Prompted | ChatExample:
    """Read an Alpaca row. Its input, or Dolly's context, follows the instruction after a gap."""
    given = _label(fields.get("input") or fields.get("context"))
    prompt = "\n\n".join(part for part in (instruction, given) if part.strip())
    history = _parsed(fields.get("history")) or []
    if not history and not _text(fields.get("system")).strip():
        return Prompted(prompt, answer)
    messages = []
    for asked, answered in [*history, (prompt, answer)]:
        messages += [{"role": "user", "content": asked}, {"role": "assistant", "content": answered}]
    return _conversation(_with_system(messages, fields), fields)


def _with_system(messages: list[dict[str, Any]], fields: Mapping[str, Any]) -> list[dict[str, Any]]:
    system = _text(fields.get("system"))
    if not system.strip() or any(message["role"] == "system" for message in messages):
        return messages
    return [{"role": "system", "content": system}, *messages]


def _conversation(messages: Any, fields: Mapping[str, Any]) -> ChatExample:
    tools = _parsed(fields.get("tools", fields.get("functions")))
    conversation = ChatExample(messages=_messages(messages), tools=tools)
    json.dumps(conversation, ensure_ascii=False).encode()  # fails for lone surrogates
    return conversation


def _messages(given: Any) -> list[dict[str, Any]]:
    messages = []
    for message in _normalized_messages(given):
        role, content = _text(message["role"]), message.get("content")
        if "content" not in message and not message.get("tool_calls"):
            raise KeyError("content")
        if isinstance(content, list):  # OpenAI's parts
            content = "".join(part["text"] for part in content)
        given_keys = {key: value for key, value in message.items() if value is not None}
        messages.append(given_keys | {"role": role.lower(), "content": _text(content)})
    return messages


def _normalized_messages(messages: Any) -> Iterator[dict[str, Any]]:
    """Rename ShareGPT's keys, and those of OpenAI's older files, which call tools functions."""
    for given in _parsed(messages):
        message = {**given}
        if "role" not in message:
            speaker, value = _text(message.pop("from")).lower(), message.pop("value")
            if speaker == "function_call":
                calls = _parsed(value)
                calls = calls if isinstance(calls, list) else [calls]
                message |= {"role": "assistant", "tool_calls": calls}
            else:
                message |= {"role": _SPEAKERS[speaker], "content": value}
        if call := message.pop("function_call", None):
            message["tool_calls"] = [*(message.get("tool_calls") or []), call]
        yield message | {"role": "tool"} if message["role"] == "function" else message


def _parsed(value: Any) -> Any:
    """Read JSON that is given as text, as in a table. Any other text is left to be refused."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return json.loads(value.strip() or "null")
    return value


def _label(value: Any) -> str:
    return json.dumps(value) if isinstance(value, int | float) else _text(value)


def _text(value: Any) -> str:
    if not isinstance(value, str | None):
        raise TypeError(value)
    return (value or "").encode().decode()  # fails for lone surrogates
