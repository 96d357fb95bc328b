"""Examples for a decoder-only model: the prompt that decoding gives it, and what should follow."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from shiftright.checkpoint.settings import Settings
from shiftright.errors import ShiftrightError
from shiftright.families.prompting import NO_TASK, Task
from shiftright.tokenization.tokenizer import Tokenizer
from shiftright.training.corpus import Example
from shiftright.training.records import Conversation, Record

_USER, _ASSISTANT = "user", "assistant"
_FINISHED = {"add_generation_prompt": False}
_MARK = "\0"  # shows where a template puts a message's text


@dataclass(frozen=True)
class Continuations:
    tokenizer: Tokenizer
    settings: Settings
    task: Task = NO_TASK  # of translation
    start_id = None

    def examples(self, record: Record, limit: int) -> list[Example]:
        """A plain text is cut into windows of `limit` tokens. Any other record stays whole."""
        if isinstance(record, str):
            ids = self._ended(self.tokenizer.encode(record))
            starts = range(0, len(ids) - 1, limit - 1)  # each window begins with a token learned
            return [([ids[start]], ids[start + 1 : start + limit]) for start in starts]
        if isinstance(record, dict):
            return self._turns(record)
        prompt, answer = record
        if self.task is not NO_TASK:
            labels = self.tokenizer.encode(answer, special_tokens=False)
            return [(self.tokenizer.encode_input(prompt, self.task), labels + self._end_of_turn)]
        if self.tokenizer.chat.source:
            return self._turns(_exchange(prompt, answer.strip()))
        return [(self.tokenizer.encode(prompt), self._ended(self._ids_after(prompt, answer)))]

    def _turns(self, conversation: Conversation) -> list[Example]:
        """One example, unless the template rewrites earlier turns, as by dropping thoughts."""
        examples: list[Example] = []
        seen: list[int] = []
        for prompt, answer in self._answers(conversation):
            if examples and len(prompt) > len(seen) and prompt[: len(seen)] == seen:
                examples[-1][1].extend([*(~token for token in prompt[len(seen) :]), *answer])
            else:
                examples.append((prompt, list(answer)))
            seen = prompt + answer
        return examples

    def _answers(self, conversation: Conversation) -> Iterator[Example]:
        """Each answer, up to the token that stops decoding, and the prompt that `chat` makes."""
        messages, render = conversation["messages"], self.tokenizer.chat.render
        variables = {"tools": conversation["tools"]}
        for index, message in enumerate(messages):
            has_content = message["content"].strip() or message.get("tool_calls")
            is_answer = index and message["role"] == _ASSISTANT and has_content
            if not is_answer or message.get("weight") == 0:
                continue
            prompt = render(messages[:index], variables)
            whole = render(messages[: index + 1], variables | _FINISHED)
            if whole.startswith(prompt):
                answer = whole[len(prompt) :]
            else:  # the template opens an answer to come otherwise than one that is given
                marked = [*messages[:index], message | {"content": _MARK}]
                _, mark, ending = render(marked, variables | _FINISHED).rpartition(_MARK)
                if not mark:
                    raise ShiftrightError("The model's chat template leaves out an answer's text.")
                answer = message["content"] + ending
            labels = self._ended(self._ids_after(prompt, answer), is_turn=True)
            yield self.tokenizer.encode(prompt, special_tokens=False), labels

    def _ids_after(self, prompt: str, text: str) -> list[int]:
        """In context if possible, because a text's first word may be split differently alone."""
        before, whole = (self.tokenizer.encode(one, False) for one in (prompt, prompt + text))
        if whole[: len(before)] == before:
            return whole[len(before) :]
        return self.tokenizer.encode(text, False)

    def _ended(self, ids: list[int], is_turn: bool = False) -> list[int]:
        """With an end token last. A template may write more after it, which is never decoded."""
        ends = [index for index, token in enumerate(ids) if token in self._end_ids]
        if is_turn and ends:
            return ids[: ends[0] + 1]
        return ids if len(ids) - 1 in ends else ids + self._end_ids[:1]

    @cached_property
    def _end_ids(self) -> list[int]:
        ids = self.settings.defaults.get("eos_token_id", [])
        return [ids] if isinstance(ids, int) else list(ids)

    @cached_property
    def _end_of_turn(self) -> list[int]:
        try:
            [(_, labels)] = self._turns(_exchange("?", "!"))
        except ShiftrightError:  # the template takes nothing but requests to translate
            return self._end_ids[:1]
        return labels[-1:] if self._end_ids else []


def _exchange(prompt: str, answer: str) -> Conversation:
    messages = [{"role": _USER, "content": prompt}, {"role": _ASSISTANT, "content": answer}]
    return Conversation(messages=messages, tools=None)
