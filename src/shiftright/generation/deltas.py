"""Cuts one result into the deltas of a stream, while its tokens come."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from shiftright.decoding.strategy import Settled
from shiftright.generation.outputs import OutputReader
from shiftright.results import Part, Result
from shiftright.tokenization.detokenizer import Detokenizer


class Delta(NamedTuple):
    part: Part
    result: Result | None = None  # for a delta of the text: the result, cut to it and its tokens
    offset: int = 0  # characters of the text before it


class DeltaCutter:
    def __init__(self, reader: OutputReader, whole_tokens: bool = False) -> None:
        """With `whole_tokens`, a delta of the text waits until it ends where a token does."""
        self._reader, self._whole_tokens = reader, whole_tokens
        self._detokenizer = Detokenizer(reader.tokenizer, reader.context)
        self._so_far = Result("", [], [], 0.0, "length")  # only its lists are filled
        self._output = ""  # all so far, with its reasoning, calls and stop string
        self._reasoning_sent = self._text_sent = 0  # characters
        self._tokens_sent = 0

    def push(self, settled: Sequence[Settled]) -> list[Delta]:
        """Take the next tokens, and return the deltas that have become certain."""
        reader, so_far = self._reader, self._so_far
        for one in settled:
            so_far.token_ids.append(one.token)
            so_far.logprobs.append(one.logprob)
            so_far.top_logprobs.append(list(one.likeliest))
        self._output += self._detokenizer.push(so_far.token_ids)
        reasoning, text = reader.certain(self._output)
        deltas = self._new_reasoning(reasoning)
        if len(text) > self._text_sent and not (self._whole_tokens and self._holds_back(text)):
            count = (
                0 if self._text_sent else reader.reasoning_tokens(so_far.token_ids, self._output)
            )
            deltas.append(self._new_text(replace(so_far, text=text, reasoning_tokens=count)))
        return deltas

    def finish(self, result: Result) -> list[Delta]:
        """Return the last deltas. The very last has all tokens that are left, and maybe no text."""
        return [*self._new_reasoning(result.reasoning), self._new_text(result)]

    def _holds_back(self, text: str) -> bool:
        """Whether the tokens so far have written more than this text."""
        written = self._reader.split(self._output, is_whole=False)[1]
        return text != written or self._detokenizer.closed < len(self._so_far.token_ids)

    def _new_reasoning(self, reasoning: str) -> list[Delta]:
        new = reasoning[self._reasoning_sent :]
        self._reasoning_sent += len(new)
        return [Delta(Part("reasoning", new))] if new else []

    def _new_text(self, result: Result) -> Delta:
        offset, first = self._text_sent, self._tokens_sent
        self._text_sent, self._tokens_sent = len(result.text), len(result.token_ids)
        new = replace(
            result,
            text=result.text[offset:],
            token_ids=result.token_ids[first:],
            logprobs=result.logprobs[first:],
            top_logprobs=result.top_logprobs[first:],
            reasoning_tokens=max(result.reasoning_tokens - first, 0),
        )
        return Delta(Part("text", new.text), new, offset)
