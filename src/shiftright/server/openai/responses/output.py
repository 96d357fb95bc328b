"""A chat completion as a response, and as the events that build it up."""

import json
import secrets
import time
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from shiftright.errors import ShiftrightError
from shiftright.results import Result, ToolCall
from shiftright.server.openai.completion import Completion
from shiftright.server.openai.responses.history import REASONING_PREFIX, History
from shiftright.server.openai.shapes import Json
from shiftright.server.parsing.bodies import Fields
from shiftright.server.transport.error_responses import openai_error
from shiftright.server.transport.workers import Events

# A response repeats these fields of its request. The values are their defaults.
_ECHOED: Json = {
    "instructions": None,
    "max_output_tokens": None,
    "metadata": {},
    "parallel_tool_calls": True,
    "reasoning": None,
    "temperature": None,
    "text": {"format": {"type": "text"}},
    "tool_choice": "auto",
    "tools": [],
    "top_p": None,
}


class _Channel(NamedTuple):
    """Where an item holds its text, and what the events about it are called."""

    field: str  # of the item: content or summary
    part_type: str
    part_event: str
    text_event: str


_ANSWER = _Channel("content", "output_text", "content_part", "output_text")
_REASONING = _Channel("content", "reasoning_text", "content_part", "reasoning_text")
_SUMMARY = _Channel("summary", "summary_text", "reasoning_summary_part", "reasoning_summary_text")


class ResponseWriter:
    def __init__(self, completion: Completion, fields: Fields, history: History) -> None:
        self._completion = completion
        self._history = history if fields.get("store") is not False else None
        # Some clients show only a summary. One that asks for it gets the whole reasoning there.
        self._reasoning = _SUMMARY if fields.get("reasoning", {}).get("summary") else _REASONING
        self._output: list[Json] = []
        self._open: _Channel | None = None  # of the last item, while its text arrives
        self._pieces: list[str] = []
        self._response: Json = {
            "id": _new_id("resp_"),
            "object": "response",
            "created_at": int(time.time()),
            "model": completion.model_name,
            "status": "in_progress",
            "output": [],
            **dict.fromkeys(["error", "incomplete_details", "previous_response_id", "usage"]),
            **{name: fields.get(name, default) for name, default in _ECHOED.items()},
            "store": False,
            "truncation": "disabled",
        }

    def whole(self) -> Json:
        deque(self._events(), maxlen=0)
        return self._response

    def events(self) -> Events:
        for number, event in enumerate(self._events_or_failure()):
            yield event | {"sequence_number": number}

    def _events_or_failure(self) -> Iterator[Json]:
        try:
            yield from self._events()
        except ShiftrightError as fault:
            error = openai_error(fault)
            # The specification has the details beside the type, and clients look under "error".
            yield error | {"type": "error", "error": error}
            cause = {"code": "server_error", "message": error["message"]}
            yield self._status("failed", error=cause)

    def _events(self) -> Iterator[Json]:
        yield {"type": "response.created", "response": self._response}
        yield self._status("in_progress")
        for _, update in self._completion.updates():
            if isinstance(update, Result):
                yield from self._ending(update)
            elif update.part.text:
                (kind, text), own, offset = update
                channel = _ANSWER if kind == "text" else self._reasoning
                yield from self._switch_to(channel)
                self._pieces.append(text)
                logprobs = self._logprobs(own, offset) if own else []
                yield self._text_event(channel, "delta", {"delta": text}, logprobs)

    def _logprobs(self, result: Result, offset: int = 0) -> list[Json]:
        logprobs = self._completion.logprobs(0, result, offset)
        return logprobs["content"] if logprobs else []

    def _ending(self, result: Result) -> Iterator[Json]:
        is_cut = result.finish_reason == "length"
        if not (is_cut or result.tool_calls):
            yield from self._switch_to(_ANSWER)  # even an empty answer is a message
        status = "incomplete" if is_cut else "completed"
        yield from self._close(status, self._logprobs(result))
        for call in result.tool_calls:
            yield from self._call(call)
        details = {"reason": "max_output_tokens"} if is_cut else None
        yield self._status(status, incomplete_details=details, usage=self._usage())

    def _switch_to(self, channel: _Channel) -> Iterator[Json]:
        if channel == self._open:
            return
        yield from self._close("completed", [])
        item: Json = {"id": _new_id(REASONING_PREFIX), "type": "reasoning", "summary": []}
        if channel == _ANSWER:
            item = {"id": _new_id("msg_"), "type": "message", "role": "assistant"}
        yield self._add(item | {"content": []})
        self._open, self._pieces = channel, []
        yield self._part_event(channel, "added", _part(channel, "", []))

    def _close(self, status: str, logprobs: list[Json]) -> Iterator[Json]:
        if (channel := self._open) is None:
            return
        self._open, text = None, "".join(self._pieces)
        part = _part(channel, text, logprobs)
        yield self._text_event(channel, "done", {"text": text}, logprobs)
        yield self._part_event(channel, "done", part)
        yield self._finish({"status": status, channel.field: [part]})

    def _call(self, call: ToolCall) -> Iterator[Json]:
        item = {"id": _new_id("fc_"), "type": "function_call", "call_id": call.id}
        arguments = json.dumps(call.arguments, ensure_ascii=False)
        yield self._add(item | {"name": call.name, "arguments": ""})
        yield self._item_event("function_call_arguments.delta") | {"delta": arguments}
        done = {"name": call.name, "arguments": arguments}
        yield self._item_event("function_call_arguments.done") | done
        yield self._finish({"status": "completed", "arguments": arguments})

    def _add(self, item: Json) -> Json:
        self._output.append(item | {"status": "in_progress"})
        return self._output_event("added")

    def _finish(self, changes: Json) -> Json:
        self._output[-1] = self._output[-1] | changes
        if self._history:
            self._history.keep(self._output[-1])
        return self._output_event("done")

    def _status(self, status: str, **changes: Json | None) -> Json:
        self._response = self._response | changes | {"status": status, "output": [*self._output]}
        return {"type": f"response.{status}", "response": self._response}

    def _output_event(self, stage: str) -> Json:
        event = {"type": f"response.output_item.{stage}", "output_index": len(self._output) - 1}
        return event | {"item": self._output[-1]}

    def _item_event(self, name: str) -> Json:
        place = {"item_id": self._output[-1]["id"], "output_index": len(self._output) - 1}
        return {"type": f"response.{name}", **place}

    def _part_event(self, channel: _Channel, stage: str, part: Json) -> Json:
        event = self._item_event(f"{channel.part_event}.{stage}")
        return event | {f"{channel.field}_index": 0, "part": part}

    def _text_event(self, channel: _Channel, stage: str, text: Json, logprobs: list[Json]) -> Json:
        event = self._item_event(f"{channel.text_event}.{stage}") | {f"{channel.field}_index": 0}
        return event | text | ({"logprobs": logprobs} if channel == _ANSWER else {})

    def _usage(self) -> Json:
        usage = self._completion.usage()
        return {
            "input_tokens": usage["prompt_tokens"],
            "input_tokens_details": usage["prompt_tokens_details"] | {"cache_write_tokens": 0},
            "output_tokens": usage["completion_tokens"],
            "output_tokens_details": usage["completion_tokens_details"],
            "total_tokens": usage["total_tokens"],
        }


def _part(channel: _Channel, text: str, logprobs: list[Json]) -> Json:
    part: Json = {"type": channel.part_type, "text": text}
    return part | {"annotations": [], "logprobs": logprobs} if channel == _ANSWER else part


def _new_id(prefix: str) -> str:
    return prefix + secrets.token_hex(24)
