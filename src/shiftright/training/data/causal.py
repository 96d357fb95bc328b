"""Examples for a decoder-only model: the prompt that decoding gives it, and what should follow."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from shiftright.checkpoint.settings import Settings
from shiftright.errors import ShiftrightError
from shiftright.families.prompting import NO_TASK, Task
from shiftright.generation.chat import escape_message
from shiftright.inputs.messages import Message, check_messages
from shiftright.inputs.tools import check_tools
from shiftright.tokenization.escaping import ESCAPE, escape
from shiftright.tokenization.tokenizer import Tokenizer
from shiftright.tokenization.tools.adapting import adapt
from shiftright.training.data.corpus import EncodedExample
from shiftright.training.data.shapes import ChatExample, Example

_Message = dict[str, Any]

_USER, _ASSISTANT = "user", "assistant"
_MARK = "\0"  # shows where a template puts a message's text
_QUOTED_CHARACTERS = 60


class UnlearnableError(Exception):
    """An example cannot be learned whole. The message is the reason for dropping it."""


class MalformedError(ShiftrightError):
    """The template, or a check of tools and calls, refuses an example."""


@dataclass(frozen=True)
class CausalLabeller:
    tokenizer: Tokenizer
    settings: Settings
    task: Task = NO_TASK  # of translation
    start_id = None

    def label(self, example: Example, limit: int) -> list[EncodedExample]:
        """Encode an example. Only a plain text is cut, into windows of `limit` tokens."""
        if isinstance(example, str):
            ids = self._with_end_token(self.tokenizer.encode(example))
            starts = range(0, len(ids) - 1, limit - 1)  # each window begins with a token learned
            return [([ids[start]], ids[start + 1 : start + limit]) for start in starts]
        if isinstance(example, dict):
            return self._turns(example)
        prompt, answer = example
        if self.task is not NO_TASK:
            answer = self._escaped({"role": _ASSISTANT, "content": answer})["content"]
            self._check_no_inner_end(answer)
            labels = self._encode(answer) + self._end_of_turn
            return [(self.tokenizer.encode_input(prompt, self.task), labels)]
        if self.tokenizer.chat.source:
            return self._turns(_exchange(prompt, answer.strip()))
        self._check_no_inner_end(
            answer
        )  # as in `generate`, a token that is spelled out is that token
        return [
            (self.tokenizer.encode(prompt), self._with_end_token(self._ids_after(prompt, answer)))
        ]

    def _turns(self, conversation: ChatExample) -> list[EncodedExample]:
        """Encode a chat as one sequence, or as several if the template rewrites earlier turns."""
        encoded: list[EncodedExample] = []
        seen: list[int] = []
        for prompt, answer in self._answers(conversation):
            if encoded and len(prompt) > len(seen) and prompt[: len(seen)] == seen:
                encoded[-1][1].extend([*(~token for token in prompt[len(seen) :]), *answer])
            else:
                encoded.append((prompt, list(answer)))
            seen = prompt + answer
        return encoded

    def _answers(self, conversation: ChatExample) -> Iterator[EncodedExample]:
        """Yield each answer's prompt, as `chat` makes it, and the answer up to its end token."""
        messages, tools = self._chat_inputs(conversation)
        for index, message in enumerate(messages):
            has_content = message["content"].strip() or message.get("tool_calls")
            is_answer = index and message["role"] == _ASSISTANT and has_content
            if not is_answer or message.get("weight") == 0:
                continue
            message = self._with_reasoning_tags(messages[:index], message, tools)
            for value in message.values():  # its reasoning and its calls too
                self._check_no_inner_end(str(value))
            prompt = self._render(messages[:index], tools, is_prompt=True)
            answer = self._answer_text(messages[:index], message, tools, prompt)
            labels = self._with_end_token(self._ids_after(prompt, answer), is_turn=True)
            yield self._encode(prompt), labels

    def _chat_inputs(self, conversation: ChatExample) -> tuple[list[_Message], Any]:
        """Return the messages and the `tools` variable, escaped and restated as `chat` has them."""
        messages, tools = conversation["messages"], conversation["tools"]
        if not tools and not any(one["role"] == "tool" or "tool_calls" in one for one in messages):
            return list(map(self._escaped, messages)), tools
        self.tokenizer.chat.require()
        with _naming_the_example(messages):
            offered = escape(check_tools(tools or []), self.tokenizer.special_pieces)
            support = self.tokenizer.chat.tool_support(bool(offered))
            control = self.tokenizer.control_pieces
            escaped = list(map(self._escaped, check_messages(messages)))
            adapted, variables = adapt(escaped, offered, support, control)
        return list(map(dict, adapted)), variables.get("tools")

    def _escaped(self, message: Message) -> _Message:
        """Escape the special tokens in a message, and strip end tokens from an answer's end."""
        if message["role"] == _ASSISTANT:
            text = message["content"]
            while piece := next(filter(text.rstrip().endswith, self._end_pieces), None):
                text = text.rstrip().removesuffix(piece).rstrip()
            message = {**message, "content": text}
        return dict(escape_message(message, self.tokenizer))

    def _encode(self, text: str) -> list[int]:
        if ESCAPE in text:
            return self.tokenizer.vocabulary.encode_escaped(text)
        return self.tokenizer.encode(text, special_tokens=False)

    def _with_reasoning_tags(
        self, before: list[_Message], answer: _Message, tools: Any
    ) -> _Message:
        """Return an answer whose reasoning is between the model's tags, which are its tokens."""
        if (form := self.tokenizer.reasoning) is None:
            return answer
        text, reasoning = answer["content"], str(answer.get("reasoning_content", "")).strip()
        for tag in form.tags:
            text = text.replace(escape(tag, [tag]), tag)
        rest = {key: value for key, value in answer.items() if key != "reasoning_content"}
        given, without = ([*before, one] for one in (answer, rest))
        if reasoning and self._render(given, tools) == self._render(without, tools):
            text = f"{form.opening}\n{reasoning}\n{form.closing}{form.gap}{text}"
        return answer | {"content": text}

    def _answer_text(
        self, before: list[_Message], message: _Message, tools: Any, prompt: str
    ) -> str:
        """Return what the template writes after the prompt: the answer, and the end of the turn."""
        plain = {key: value for key, value in message.items() if key != "tool_calls"}
        whole, has_calls = self._render([*before, message], tools), bool(message.get("tool_calls"))
        if has_calls and whole == self._render([*before, plain], tools):
            raise UnlearnableError("with a tool call that the chat template leaves out")
        is_complete = _without_whitespace(message["content"]) in _without_whitespace(whole)
        if has_calls and not is_complete:
            raise UnlearnableError("with text beside a tool call that the chat template leaves out")
        if is_complete and whole.startswith(prompt):
            return whole[len(prompt) :]
        # The template opens an answer to come otherwise than a given one, or drops its reasoning.
        marked = self._render([*before, plain | {"content": _MARK}], tools)
        start, mark, ending = marked.rpartition(_MARK)
        if not prompt[-1:].isspace():
            start = start.rstrip(" ")  # that space is part of the answer's first token
        if mark and is_complete and whole.startswith(start):
            answer = whole[len(start) :]
        elif mark and not has_calls:
            answer = message["content"] + ending
        else:
            raise UnlearnableError("with an answer that the chat template leaves out")
        opening = prompt[len(start) :].strip() if prompt.startswith(start) else ""  # as <think>
        if opening and answer.lstrip().startswith(opening):
            return answer.lstrip().removeprefix(opening).lstrip()
        return answer

    def _render(self, messages: list[_Message], tools: Any, is_prompt: bool = False) -> str:
        self.tokenizer.chat.require()
        variables = {"tools": tools, "add_generation_prompt": is_prompt}
        with _naming_the_example(messages):
            return self.tokenizer.chat.render(messages, variables)

    def _check_no_inner_end(self, answer: str) -> None:
        """Reject an answer that spells an end token, as HTML's </s> may, before its end."""
        ends = [token in self._end_ids for token in self._encode(answer.rstrip())]
        if ends != sorted(ends):  # they may come last
            raise UnlearnableError("with an end token inside an answer")

    def _ids_after(self, prompt: str, text: str) -> list[int]:
        """Encode the text after its prompt, since its first word may be split differently alone."""
        before, whole = map(self._encode, (prompt, prompt + text))
        if whole[: len(before)] == before:
            return whole[len(before) :]
        return self._encode(text)

    def _with_end_token(self, ids: list[int], is_turn: bool = False) -> list[int]:
        """Return the ids with an end token last. What a template writes after it is dropped."""
        ends = [index for index, token in enumerate(ids) if token in self._end_ids]
        if is_turn and ends:
            return ids[: ends[0] + 1]
        return ids if len(ids) - 1 in ends else ids + self._end_ids[:1]

    @cached_property
    def _end_ids(self) -> list[int]:
        ids = self.settings.defaults.get("eos_token_id", [])
        return [ids] if isinstance(ids, int) else list(ids)

    @cached_property
    def _end_pieces(self) -> set[str]:
        return set(map(self.tokenizer.piece, self._end_ids)) & self.tokenizer.control_pieces

    @cached_property
    def _end_of_turn(self) -> list[int]:
        try:
            [(_, labels)] = self._turns(_exchange("?", "!"))
        except (ShiftrightError, UnlearnableError):  # the template takes only requests to translate
            return self._end_ids[:1]
        return labels[-1:] if self._end_ids else []


@contextmanager
def _naming_the_example(messages: list[_Message]) -> Iterator[None]:
    """Add the example's last message to any error that the block raises."""
    try:
        yield
    except ShiftrightError as error:
        text = next((one["content"] for one in reversed(messages) if one["content"]), "")
        quoted = repr(text[:_QUOTED_CHARACTERS])
        raise MalformedError(f"In the example with the message {quoted}: {error}") from None


def _without_whitespace(text: str) -> str:
    return "".join(text.split())


def _exchange(prompt: str, answer: str) -> ChatExample:
    messages = [{"role": _USER, "content": prompt}, {"role": _ASSISTANT, "content": answer}]
    return ChatExample(messages=messages, tools=None)
