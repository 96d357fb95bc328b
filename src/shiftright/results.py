"""What the Model API returns."""

import json
import math
import secrets
import string
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

FinishReason = Literal["stop", "length", "tool_calls"]
_LARGEST_EXPONENT = 700


@dataclass(frozen=True)
class Alignment:
    """A generated word, and the source word that cross-attention weighed most for it."""

    source: str
    target: str
    source_span: tuple[int, int]  # characters of the input text
    target_span: tuple[int, int]  # characters of the result's text
    weight: float  # this source word's share of the target word's attention


def _new_call_id() -> str:
    """Return nine letters or digits, which is the only form that some chat templates take."""
    return "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(9))


@dataclass(frozen=True)
class ToolCall:
    """The model's request to run one of the tools. The caller runs it."""

    name: str
    arguments: dict[str, Any]
    id: str = field(default_factory=_new_call_id, compare=False)

    def reply(self, result: Any) -> dict[str, Any]:
        """The message that gives the model the result: a string, or any value that JSON holds."""
        content = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
        return {"role": "tool", "tool_call_id": self.id, "name": self.name, "content": content}


@dataclass(frozen=True)
class Result:
    """One generated text. Log-probabilities are the model's own, before penalties and filters."""

    text: str
    token_ids: list[int]  # without the prompt or start token; with the end token if there was one
    logprobs: list[float]
    score: float  # summed log-probability / length ** length_penalty
    finish_reason: FinishReason
    alternatives: list["Result"] = field(default_factory=list)
    # If asked for: per token, the likeliest (token id, log-probability) pairs at its position.
    top_logprobs: list[list[tuple[int, float]]] = field(default_factory=list)
    missing_words: list[str] = field(default_factory=list)  # those of force_words that did not fit
    alignments: list[Alignment] = field(default_factory=list)  # if asked for
    tool_calls: list[ToolCall] = field(default_factory=list)  # they are not part of the text
    reasoning: str = ""  # what a chat model thought before the text, without its tags
    reasoning_tokens: int = 0  # so many of token_ids come before the text

    @property
    def message(self) -> dict[str, Any]:
        """The assistant's message, for a chat's next turn."""
        calls = [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
            for c in self.tool_calls
        ]
        optional = {"reasoning_content": self.reasoning, "tool_calls": calls}
        message = {"role": "assistant", "content": self.text}
        return message | {key: value for key, value in optional.items() if value}


class Part(NamedTuple):
    """A piece of a stream, and the field of its Result that it belongs to."""

    kind: Literal["reasoning", "text"]
    text: str


@dataclass(frozen=True)
class Score:
    """How likely a given target is, token by token, under teacher forcing."""

    token_ids: list[int]
    logprobs: list[float]
    total: float

    @property
    def perplexity(self) -> float:
        """exp of the mean negative log-probability, or NaN if there is no token."""
        return perplexity(self.total, len(self.logprobs)) if self.logprobs else math.nan


def perplexity(total_logprob: float, tokens: int) -> float:
    return math.exp(min(-total_logprob / tokens, _LARGEST_EXPONENT))
