"""Finds the tool calls in a model's answer."""

import json
import re
from collections.abc import Collection
from typing import Any

from shiftright.inputs.messages import as_arguments
from shiftright.results import ToolCall
from shiftright.tokenization.tools.call_format import ID_FIELD, SAMPLE_ID, CallFormat

_Found = tuple[list[ToolCall], int]  # calls, and where their text ends

_THINK = "<think>"  # some templates write it for the model
_THOUGHTS = re.compile(r".*?(?:</think>|\Z)", re.DOTALL)
_JSON_CALL = r'(?:\[\s*)?\{\s*"(?:name|type)"'
_BETWEEN_VALUES = re.compile(r"\s*[,;]?\s*")
_CALL_KEYS = {"name", "arguments", "parameters", "type", "id"}
_JSON = json.JSONDecoder(strict=False)  # models write line breaks in strings as they are


class CallParser:
    """Finds whole calls of the tools in `names`. Everything else stays text."""

    def __init__(self, form: CallFormat, names: Collection[str], is_single: bool = False) -> None:
        import regex  # which is slow to import, and can match a pattern's beginning

        self._names, self._is_single = names, is_single
        name = "|".join(map(re.escape, names))
        call = rf"\s*({name})\s*{_loosely(form.middle)}\s*"
        self._first_call = re.compile(_loosely(form.opening) + call)
        self._next_call = re.compile(rf"\s*{_loosely(form.separator or form.opening)}{call}")
        self._closing = re.compile(rf"\s*{_loosely(form.closing)}")
        self._start_marker = re.compile(rf"(?:{_loosely(form.start_marker)})?\s*")
        self._end_marker = re.compile(rf"(?:\s*{_loosely(form.end_marker)})?")
        # JSON alone is a call where it opens the answer, or a line if the format has no marker.
        marked = rf"{_loosely(form.start_marker)}|\A\s*{_JSON_CALL}"
        self._start = regex.compile(marked if form.start_marker else rf"(?m)^[ \t]*{_JSON_CALL}")

    def split(self, answer: str, prompt_ending: str = "") -> tuple[str, list[ToolCall]]:
        """Split an answer into its text and its calls. A call within reasoning is text."""
        texts: list[str] = []
        calls: list[ToolCall] = []
        is_thinking = prompt_ending.rstrip().endswith(_THINK) or answer.lstrip().startswith(_THINK)
        thinking = _THOUGHTS.match(answer) if is_thinking else None
        text_start, at = 0, thinking.end() if thinking else 0
        while start := self._start.search(answer, at):
            begin = start.end() - len(start[0].lstrip())
            found = self._read_format(answer, begin) or self._read_json(answer, begin)
            if found is None:
                at = start.end()
                continue
            if self._is_single:
                return answer[: start.start()].rstrip(), found[0][:1]
            texts.append(answer[text_start : start.start()])
            calls += found[0]
            text_start = at = found[1]
        if not calls:
            return answer, []
        first, *later = *texts, answer[text_start:]
        return "\n".join(filter(None, [first.rstrip(), *map(str.strip, later)])), calls

    def certain_text(self, beginning: str) -> str:
        """Return the start of an unfinished answer that cannot turn out to be a call."""
        start = self._start.search(beginning, partial=True)
        return beginning[: start.start() if start else None].rstrip()

    def _read_format(self, answer: str, at: int) -> _Found | None:
        """Read calls as the template writes them, apart from spaces."""
        calls: list[ToolCall] = []
        found, head = None, self._first_call.match(answer, at)
        while head:
            value, at = _read_value(answer, head.end())
            if not isinstance(value, dict) or (arguments := as_arguments(value)) is None:
                break
            calls.append(ToolCall(head[1], arguments))
            if closing := self._closing.match(answer, at):
                found = list(calls), closing.end()
            head = self._next_call.match(answer, at)
        return found

    def _read_json(self, answer: str, at: int) -> _Found | None:
        """Read calls as models vary them: in a list or not, with other keys, without markers."""
        calls: list[ToolCall] = []
        end = at = _skip(self._start_marker, answer, at)
        while True:
            value, after = _read_value(answer, at)
            more = [self._as_call(one) for one in (value if isinstance(value, list) else [value])]
            if not more or not all(more):
                break
            calls += filter(None, more)
            end, at = after, _skip(_BETWEEN_VALUES, answer, after)
        return (calls, _skip(self._end_marker, answer, end)) if calls else None

    def _as_call(self, value: Any) -> ToolCall | None:
        if not isinstance(value, dict) or not value.keys() <= _CALL_KEYS:
            return None
        name, given = value.get("name"), value.keys() & {"arguments", "parameters"}
        if not isinstance(name, str) or name not in self._names or len(given) != 1:
            return None
        arguments = as_arguments(value[given.pop()])
        return None if arguments is None else ToolCall(name, arguments)


def _loosely(part: str) -> str:
    """Return a pattern for a part of a format, with any spacing, and any id or none."""
    patterns = []
    for index, piece in enumerate(ID_FIELD.split(part)):
        pattern = r"\s*".join(map(re.escape, re.findall(r"\w+|\S", piece)))
        is_id = index % 2
        patterns.append("(?:" + pattern.replace(SAMPLE_ID, r"[\w-]+") + ")?" if is_id else pattern)
    return r"\s*".join(filter(None, patterns))


def _read_value(text: str, at: int) -> tuple[Any, int]:
    """Return the JSON value that begins at `at`, or None, and where it ends."""
    try:
        return _JSON.raw_decode(text, at)
    except (ValueError, RecursionError):
        return None, at


def _skip(pattern: re.Pattern[str], text: str, at: int) -> int:
    match = pattern.match(text, at)
    return match.end() if match else at
