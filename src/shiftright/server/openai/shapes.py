"""How choices look in the two kinds of answer."""

import codecs
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from shiftright.engine.jobs import Scoring
from shiftright.generation.request import Request
from shiftright.results import Result

Json = dict[str, Any]

_LEAST_LOGPROB = -9999.0  # what OpenAI gives for minus infinity, which JSON lacks


class _Position(NamedTuple):
    spelled: bytes
    logprob: float | None  # None for a prompt's first token
    rivals: list[tuple[bytes, float]]  # the likeliest tokens there


class CompletionShape:
    id_prefix = "cmpl"
    whole_object = chunk_object = "text_completion"

    def __init__(self, request: Request) -> None:
        self._request = request

    def whole(self, text: str) -> Json:
        return {"text": text}

    def opening(self) -> Json:
        return self.piece("")

    def piece(self, text: str) -> Json:
        return {"text": text}

    def logprobs(self, result: Result) -> Json:
        return _columns(self._in_text(result))

    def echoed_logprobs(self, first: int, prompt: Scoring | None, result: Result) -> Json:
        """Special tokens are listed too, because callers find the prompt's end by counting."""
        opening = _Position(self._spelled(first), None, [])
        scored = (
            self._positions(prompt.labels, prompt.logprobs, prompt.top_logprobs) if prompt else ()
        )
        generated = self._positions(result.token_ids, result.logprobs, result.top_logprobs)
        return _columns([opening, *scored, *generated])

    def _in_text(self, result: Result) -> Iterator[_Position]:
        """Without special tokens, or those that lie wholly in a stop string."""
        left = len(result.text.encode())
        lead = b"" if result.text.startswith(" ") else b" "  # SentencePiece drops a first space
        positions = self._positions(result.token_ids, result.logprobs, result.top_logprobs)
        for token, position in zip(result.token_ids, positions, strict=True):
            if self._spellings[token] and (left > 0 or not self._request.options.stop):
                spelled = position.spelled.removeprefix(lead)
                rivals = [(rival.removeprefix(lead), logprob) for rival, logprob in position.rivals]
                yield _Position(spelled, position.logprob, rivals)
                left, lead = left - len(spelled), b""

    def _positions(
        self, tokens: list[int], logprobs: list[float], tops: list[list[tuple[int, float]]]
    ) -> Iterator[_Position]:
        for token, logprob, top in zip(tokens, logprobs, tops or [[]] * len(tokens), strict=True):
            rivals = [(self._spelled(rival), _finite(value)) for rival, value in top]
            yield _Position(self._spelled(token), _finite(logprob), rivals)

    def _spelled(self, token: int) -> bytes:
        return self._spellings[token] or self._request.tokenizer.piece(token).encode()

    @property
    def _spellings(self) -> list[bytes]:
        return self._request.token_bytes


class ChatShape(CompletionShape):
    id_prefix = "chatcmpl"
    whole_object, chunk_object = "chat.completion", "chat.completion.chunk"

    def whole(self, text: str) -> Json:
        return {"message": {"role": "assistant", "content": text, "refusal": None}}

    def opening(self) -> Json:
        return {"delta": {"role": "assistant", "content": ""}}

    def piece(self, text: str) -> Json:
        return {"delta": {"content": text} if text else {}}

    def logprobs(self, result: Result) -> Json:
        def entry(spelled: bytes, logprob: float | None) -> Json:
            return {"token": _name(spelled), "logprob": logprob, "bytes": list(spelled)}

        content = [
            entry(spelled, logprob) | {"top_logprobs": [entry(*rival) for rival in rivals]}
            for spelled, logprob, rivals in self._in_text(result)
        ]
        return {"content": content, "refusal": None}


def _columns(positions: Iterable[_Position]) -> Json:
    tokens, logprobs, tops, offsets, offset = [], [], [], [], 0
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    for spelled, logprob, rivals in positions:
        tokens.append(_name(spelled))
        logprobs.append(logprob)
        top: dict[str, float] = {}
        for rival, value in rivals:  # of two that are spelled alike, the likelier one stays
            top.setdefault(_name(rival), value)
        tops.append(None if logprob is None else top | {tokens[-1]: logprob})
        offsets.append(offset)
        offset += len(decoder.decode(spelled))
    return {
        "tokens": tokens,
        "token_logprobs": logprobs,
        "top_logprobs": tops,
        "text_offset": offsets,
    }


def _name(spelled: bytes) -> str:
    return spelled.decode(errors="backslashreplace")


def _finite(logprob: float) -> float:
    return max(logprob, _LEAST_LOGPROB)
