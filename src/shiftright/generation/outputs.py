"""Reads one job's tokens as reasoning, text and tool calls: at the end, or while they come."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace

from shiftright.generation.reasoning import Reasoning
from shiftright.results import Result
from shiftright.tokenization.detokenizer import BROKEN, before_stop, overlap, whole_characters
from shiftright.tokenization.tokenizer import Tokenizer
from shiftright.tokenization.tools.parsing import CallParser


@dataclass(frozen=True)
class OutputReader:
    tokenizer: Tokenizer  # which shows the tags of reasoning and calls
    context: Sequence[int]  # the tokens that the output continues
    stops: Sequence[str]
    reasoning: Reasoning | None = None
    calls: CallParser | None = None
    prompt_ending: str = ""

    def decode(self, tokens: Sequence[int]) -> str:
        return whole_characters(self.tokenizer, tokens, self.context)

    def finish(self, result: Result) -> Result:
        """Move the reasoning and the calls out of a result whose text is the whole output."""
        reasoning, text = self.split(result.text, is_whole=True)
        result = replace(
            result,
            text=before_stop(text, self.stops),
            reasoning=reasoning,
            reasoning_tokens=self.reasoning_tokens(result.token_ids, result.text),
            alternatives=list(map(self.finish, result.alternatives)),
        )
        if self.calls:
            text, calls = self.calls.split(result.text, self.prompt_ending)
            reason = result.finish_reason
            reason = "tool_calls" if calls and reason == "stop" else reason
            result = replace(result, text=text, tool_calls=calls, finish_reason=reason)
        return result

    def certain(self, beginning: str) -> tuple[str, str]:
        """Return what the reasoning and the text will begin with, however the output goes on."""
        reasoning, text = self.split(beginning, is_whole=False)
        if self.stops:
            text = before_stop(text, self.stops)
            text = text[: len(text) - overlap(text, self.stops)]
        return reasoning, self.calls.certain_text(text) if self.calls else text

    def reasoning_tokens(self, tokens: Sequence[int], output: str) -> int:
        """Return how many of the output's tokens come before its text."""
        if self.split(output, is_whole=True)[1] == output:
            return 0
        ends = range(1, len(tokens) + 1)
        return bisect_left(ends, True, key=lambda end: self._has_text(tokens[:end]))

    def split(self, output: str, is_whole: bool) -> tuple[str, str]:
        """Return an output's reasoning, and its text with any calls and stop string."""
        if self.reasoning is None:
            return "", output
        reasoning, answer = self.reasoning.split(output)
        if reasoning is None:
            return "", output if is_whole else answer or ""
        if answer is None and not is_whole:
            reasoning = reasoning[
                : len(reasoning) - overlap(reasoning, [self.reasoning.form.closing])
            ]
        # A bound may have cut a character in two.
        return reasoning.lstrip("\n").rstrip(f" \n{BROKEN}"), (answer or "").lstrip("\n")

    def _has_text(self, tokens: Sequence[int]) -> bool:
        return bool(self.split(self.tokenizer.decode(tokens, self.context), is_whole=False)[1])
