"""The prompts from which a model writes the text that its 4-bit weights are fitted to."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date
from typing import Any, NamedTuple, Protocol

from shiftright.checkpoint.checkpoint import Checkpoint
from shiftright.errors import ShiftrightError

_MAX_TOKENS = 24  # tokens. A chat's prompt loses the start of its system message.

# A chat model is asked those that end in a full stop or a question mark.
_TEXTS = (
    "The city council voted on Tuesday to",
    "How does a vaccine train the immune system?",
    "def parse_arguments(argv):\n    ",
    "Die Geschichte der Stadt beginnt im",
    "Write a short story about a lighthouse keeper.",
    '{"id": 4127, "name": "',
    "She opened the door and said, “",
    "If a train covers 180 km in 2.5 hours, what is its speed?",
    "En 1998, le gouvernement a décidé de",
    "## Installation\n\n1.",
    "Write an SQL query that finds duplicate email addresses.",
    "Shares in the company fell 4% after",
    "近年来，随着经济的发展，",
    "¿Cuáles son las ventajas de vivir en el campo?",
    "Theorem 2. Let f be a continuous function on",
    "In the second half, the visitors",
    "Draft a polite email that asks for a later deadline.",
    "The Roman Empire reached its greatest extent under",
    "Police said on Friday that",
    "Why do leaves change colour in autumn?",
    "for (int i = 0; i < count; ++i) {\n",
    "To make the sauce, first",
    "Give me some advice on learning to play the guitar.",
    "Il museo, fondato nel secolo scorso,",
)


class Template(Protocol):
    def render(self, messages: Sequence[Any], variables: Mapping[str, Any], /) -> str: ...


class ChatEncoder(Protocol):
    @property
    def chat(self) -> Template: ...
    def encode(self, text: str, special_tokens: bool = ..., /) -> list[int]: ...


class CalibrationPrompt(NamedTuple):
    source: list[int]  # empty without an encoder
    prompt: list[int]


def calibration_prompts(checkpoint: Checkpoint, tokenizer: ChatEncoder) -> list[CalibrationPrompt]:
    spec, found = checkpoint.spec, []
    stack = spec.encoder or spec.decoder
    start = checkpoint.settings.defaults.get("decoder_start_token_id", 0)
    for text in _TEXTS:
        first, *rest = [t for t in _encode(text, tokenizer) if t < stack.vocabulary] or [0]
        kept = min(_MAX_TOKENS, stack.max_length // 2)
        tokens = [first, *rest[max(len(rest) - kept, 0) :]]
        found.append(
            CalibrationPrompt(tokens, [start]) if spec.encoder else CalibrationPrompt([], tokens)
        )
    return found


def _encode(text: str, tokenizer: ChatEncoder) -> list[int]:
    if text.endswith((".", "?")) and "\n" not in text:
        with suppress(ShiftrightError):  # it is no chat model
            same_every_day = {"strftime_now": date(2025, 1, 1).strftime}
            prompt = tokenizer.chat.render([{"role": "user", "content": text}], same_every_day)
            return tokenizer.encode(prompt, False)
    return tokenizer.encode(text)
