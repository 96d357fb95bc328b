"""How choices look in the two kinds of answer."""

import codecs
import json
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice
from typing import Any, NamedTuple

from shiftright.engine.teacher_forcing import Scoring
from shiftright.generation.request import Request
from shiftright.results import Part, Result, ToolCall
from shiftright.server.openai.offsets import cut_into_tokens

Json = dict[str, Any]

_MIN_LOGPROB = -9999.0  # what OpenAI gives for minus infinity, which JSON lacks


class _Position(NamedTuple):
    spelled: bytes
    logprob: float | None  # None for a prompt's first token
    alternatives: list[tuple[bytes, float]]  # the likeliest tokens there


class CompletionShape:
    id_prefix = "cmpl"
    whole_object = chunk_object = "text_completion"

    def __init__(self, request: Request) -> None:
        self._request = request

    def whole(self, echo: str, result: Result) -> Json:
        return {"text": echo + result.text}

    def opening(self) -> Json:
        return {"text": ""}

    def piece(self, part: Part) -> Json:
        return {"text": part.text}

    def calls(self, result: Result) -> list[Json]:
        """The chunks that carry a streamed result's tool calls."""
        return []

    def logprobs(self, result: Result, offset: int) -> Json:
        """Return the logprobs of a result, or of its piece that follows `offset` characters."""
        positions = self._in_text(result, offset)
        return _columns(positions, _parts(result.text, [one.spelled for one in positions]), offset)

    def prompt_logprobs(self, echo: str, first: int, prompt: Scoring | None) -> Json:
        given = [_Position(self._token_bytes(first), None, [])]
        if prompt:
            given += self._positions(prompt.labels, prompt.logprobs, prompt.top_logprobs)
        return _columns(given, _parts(echo, [one.spelled for one in given]), 0)

    def logprobs_after_prompt(self, result: Result, offset: int) -> Json:
        """Return the logprobs of every token, since clients find the prompt's end by counting."""
        generated = self._positions(result.token_ids, result.logprobs, result.top_logprobs)
        # A prompt may spell out a special token, but a result's text never does.
        parts = _parts(result.text, [self._spellings[token] for token in result.token_ids])
        return _columns(list(generated), parts, offset)

    def _in_text(self, result: Result, offset: int) -> list[_Position]:
        """Return the visible text's positions: no reasoning, special tokens or stop string."""
        positions = self._positions(result.token_ids, result.logprobs, result.top_logprobs)
        tokens = islice(
            zip(result.token_ids, positions, strict=True), result.reasoning_tokens, None
        )
        found = [position for token, position in tokens if self._spellings[token]]
        if found and not (offset or result.text.startswith(" ")):  # SentencePiece drops that space
            spelled, logprob, others = found[0]
            others = [(other.removeprefix(b" "), value) for other, value in others]
            found[0] = _Position(spelled.removeprefix(b" "), logprob, others)
        if self._request.options.stop:
            parts = _parts(result.text, [one.spelled for one in found])
            del found[max((count for count, part in enumerate(parts, 1) if part), default=0) :]
        return found

    def _positions(
        self, tokens: list[int], logprobs: list[float], tops: list[list[tuple[int, float]]]
    ) -> Iterator[_Position]:
        for token, logprob, top in zip(tokens, logprobs, tops or [[]] * len(tokens), strict=True):
            alternatives = [(self._token_bytes(other), _finite(value)) for other, value in top]
            yield _Position(self._token_bytes(token), _finite(logprob), alternatives)

    def _token_bytes(self, token: int) -> bytes:
        return self._spellings[token] or self._request.tokenizer.piece(token).encode()

    @property
    def _spellings(self) -> list[bytes]:
        return self._request.token_bytes


class ChatShape(CompletionShape):
    id_prefix = "chatcmpl"
    whole_object, chunk_object = "chat.completion", "chat.completion.chunk"

    def whole(self, echo: str, result: Result) -> Json:
        message: Json = {"role": "assistant", "content": result.text, "refusal": None}
        if result.reasoning:
            message["reasoning_content"] = result.reasoning
        if calls := list(map(_call, result.tool_calls)):
            message |= {"content": result.text or None, "tool_calls": calls}
        return {"message": message}

    def opening(self) -> Json:
        return {"delta": {"role": "assistant", "content": ""}}

    def piece(self, part: Part) -> Json:
        field = "content" if part.kind == "text" else "reasoning_content"
        return {"delta": {field: part.text} if part.text else {}}

    def calls(self, result: Result) -> list[Json]:
        numbered = enumerate(map(_call, result.tool_calls))
        return [{"delta": {"tool_calls": [{"index": i, **call}]}} for i, call in numbered]

    def logprobs(self, result: Result, offset: int) -> Json:
        def entry(spelled: bytes, logprob: float | None) -> Json:
            return {"token": _name(spelled), "logprob": logprob, "bytes": list(spelled)}

        content = [
            entry(spelled, logprob) | {"top_logprobs": [entry(*other) for other in alternatives]}
            for spelled, logprob, alternatives in self._in_text(result, offset)
        ]
        return {"content": content, "refusal": None}


def _call(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
    return {"id": call.id, "type": "function", "function": function}


def _parts(text: str, spellings: Sequence[bytes]) -> list[str]:
    """Split the text by token. A character that spans several belongs to the last of them."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    return cut_into_tokens(text, list(map(decoder.decode, spellings)))


def _columns(positions: Sequence[_Position], parts: list[str], offset: int) -> Json:
    tops = []
    for (_, logprob, alternatives), part in zip(positions, parts, strict=True):
        top: dict[str, float] = {}
        for other, value in alternatives:  # of two that are spelled alike, the likelier one stays
            top.setdefault(_name(other), value)
        if logprob is not None:
            top[part] = max(logprob, top.get(part, logprob))
        tops.append(top or None)
    return {
        "tokens": parts,
        "token_logprobs": [position.logprob for position in positions],
        "top_logprobs": tops,
        "text_offset": list(accumulate(map(len, parts), initial=offset))[:-1],
    }


def _name(spelled: bytes) -> str:
    return spelled.decode(errors="backslashreplace")


def _finite(logprob: float) -> float:
    return max(logprob, _MIN_LOGPROB)
