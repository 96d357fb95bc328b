"""A chat that keeps its messages from turn to turn."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from shiftright.errors import ShiftrightError
from shiftright.generation.request import Request
from shiftright.generation.streaming import Stream
from shiftright.results import Result
from shiftright.tokenization.chat import Message


class Conversation:
    """`messages` may be read and edited. A turn that fails or is closed early adds nothing."""

    def __init__(
        self, request: Request, messages: Sequence[Message], variables: Mapping[str, Any] | None
    ) -> None:
        if isinstance(messages, str | Mapping) or not isinstance(messages, Iterable):
            raise ShiftrightError(
                'Messages must be a list like [{"role": "system", "content": "Be brief."}].'
            )
        self.messages = list(messages)
        self._request = request
        self._variables = variables

    def stream(self, text: str) -> Stream:
        """The answer to the user's next message, piece by piece."""
        messages = [*self.messages, {"role": "user", "content": text}]
        prompt = self._request.tokenizer.chat.render(messages, self._variables)
        job = self._request.generation(prompt, "The conversation", streams=True)

        def remember(result: Result) -> None:
            self.messages = [*messages, {"role": "assistant", "content": result.text}]

        return Stream(self._request, job, remember)

    def say(self, text: str) -> Result:
        """The answer to the user's next message."""
        stream = self.stream(text)
        for _ in stream:
            pass
        assert stream.result is not None
        return stream.result
