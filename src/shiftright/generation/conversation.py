"""A chat that keeps its messages from turn to turn."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from shiftright.errors import ShiftrightError
from shiftright.generation.request import Request
from shiftright.generation.streaming import Stream
from shiftright.inputs.messages import Message
from shiftright.options import one_text
from shiftright.results import Result
from shiftright.tokenization.reasoning import ReasoningFormat


class Conversation:
    """A chat and its `messages`, which may be edited. A failed or closed turn adds nothing."""

    def __init__(
        self,
        new_request: Callable[[Mapping[str, Any]], Request],
        messages: Sequence[Message],
        options: Mapping[str, Any],
    ) -> None:
        if isinstance(messages, str | Mapping) or not isinstance(messages, Iterable):
            raise ShiftrightError(
                'Messages must be a list like [{"role": "system", "content": "Be brief."}].'
            )
        self.messages = list(messages)
        self._new_request, self._options = new_request, options
        self._request({})  # refuses bad options before the first turn

    def stream(self, text: str | Sequence[Message], **options: Any) -> Stream:
        """Stream the answer to the user's next text, or to messages such as tools' results.

        `options` hold for this turn, over the conversation's own.
        """
        request = self._request(options)
        new = text if isinstance(text, list | tuple) else [{"role": "user", "content": text}]
        messages = [*self.messages, *new]
        job = request.generation(request.chat_prompt(messages), "The conversation", streams=True)

        def remember(result: Result) -> None:
            answer = result.message
            if request.chat and request.chat.continues:
                answer = _continued(messages.pop(), result, request.chat.reasoning)
            self.messages = [*messages, answer]

        return Stream(request, job, remember)

    def say(self, text: str | Sequence[Message], **options: Any) -> Result:
        """Like `stream`, but waits for the whole answer."""
        stream = self.stream(text, **options)
        for _ in stream:
            pass
        assert stream.result is not None
        return stream.result

    def _request(self, options: Mapping[str, Any]) -> Request:
        return self._new_request(one_text({**self._options, **options}))


def _continued(begun: Message, result: Result, form: ReasoningFormat | None) -> dict[str, Any]:
    """Join a message, which may have ended within its reasoning, and the result that went on."""
    text, reasoning = begun["content"], begun.get("reasoning_content") or ""
    if form and (split := form.split(text, is_open=False)).reasoning is not None:
        text, reasoning = (split.answer or "").lstrip("\n"), split.reasoning
    reasoning = (reasoning + result.reasoning).strip()
    return replace(result, text=text + result.text, reasoning=reasoning).message
