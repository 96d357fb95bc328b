"""A chat that keeps its messages, and its cache, from turn to turn."""

import weakref
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from shiftright.engine.past import Past
from shiftright.errors import ShiftrightError
from shiftright.generator import Generator
from shiftright.results import Result
from shiftright.streaming import Stream
from shiftright.text.chat import Message


class Conversation:
    """`messages` may be read and edited. A turn that fails or is closed early adds nothing."""

    def __init__(
        self, generator: Generator, messages: Sequence[Message], variables: Mapping[str, Any] | None
    ) -> None:
        if isinstance(messages, str | Mapping) or not isinstance(messages, Iterable):
            raise ShiftrightError(
                'Messages must be a list like [{"role": "system", "content": "Be brief."}].'
            )
        self.messages = list(messages)
        self._generator = generator
        self._variables = variables
        self._past = Past()
        weakref.finalize(self, generator.scheduler.forget, self._past)

    def stream(self, text: str) -> Stream:
        """The answer to the user's next message, piece by piece."""
        messages = [*self.messages, {"role": "user", "content": text}]
        prompt = self._generator.tokenizer.chat.render(messages, self._variables)
        job = self._generator.prepare(prompt, "The conversation", streams=True)
        job.kept = self._past

        def remember(result: Result) -> None:
            self.messages = [*messages, {"role": "assistant", "content": result.text}]

        return Stream(self._generator, job, remember)

    def say(self, text: str) -> Result:
        """The answer to the user's next message."""
        stream = self.stream(text)
        for _ in stream:
            pass
        assert stream.result is not None
        return stream.result
