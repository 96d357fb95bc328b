"""Turns messages into the tokens of a prompt and of the assistant's answer, to be scored."""

from collections.abc import Collection, Mapping
from typing import Any

from shiftright.errors import ShiftrightError
from shiftright.families.prompting import CHAT
from shiftright.generation.chat import Chat, escape_message
from shiftright.inputs.messages import Message, check_messages
from shiftright.inputs.texts import Prompt
from shiftright.tokenization.escaping import EscapedPrompt
from shiftright.tokenization.tokenizer import Tokenizer
from shiftright.tokenization.tools.call_format import ID_FIELD

SCORED_CHAT_OPTIONS = ("tools", "template_variables")


def chat_pair(
    tokenizer: Tokenizer,
    end_tokens: Collection[int],
    options: Mapping[str, Any],
    conversation: Any,
    target: Prompt | None,
    label: str,
) -> tuple[list[int], list[int]]:
    """Return the ids of the prompt and of the answer.

    Without a target, the last message is the answer, and the end of its turn is scored too.
    """
    messages = check_messages(conversation)
    answer: dict[str, Any] = {"role": "assistant", "content": target}
    if target is None:
        *messages, last = messages
        answer = dict(last)
        if not messages or answer["role"] != "assistant":
            raise ShiftrightError(
                f"{label} has no answer to score. End it with the assistant's, or give a target."
            )
    if tags := tokenizer.reasoning:
        thoughts, rest = tags.split(answer["content"], False) if target is None else (None, None)
        if thoughts is not None and rest is not None:  # data sets often have them in the content
            answer |= {"reasoning_content": thoughts.strip("\n"), "content": rest.lstrip("\n")}
        # The model is told to reason only if the answer does.
        effort = "max" if answer.get("reasoning_content") else "none"
        options = {**options, "reasoning_effort": effort}
    prompt = Chat(tokenizer, options).prompt(messages, label)
    source = tokenizer.encode_input(prompt, CHAT)
    if isinstance(target, list):
        return source, target
    text = _written(escape_message(answer, tokenizer), prompt, tokenizer)
    ending = tokenizer.chat.turn_ending() if target is None else ""
    # Together, since SentencePiece would put a space before an answer on its own.
    escaped = prompt.escaped if isinstance(prompt, EscapedPrompt) else prompt
    whole = tokenizer.encode_input(EscapedPrompt.of(escaped + text + ending), CHAT)
    is_joined = whole[: len(source)] != source  # the answer's start fused with the prompt's end
    alone = tokenizer.encode_input(EscapedPrompt.of(text + ending), CHAT)
    labels = alone if is_joined else whole[len(source) :]
    ends = (count for count, token in enumerate(labels, 1) if token in end_tokens)
    return source, labels[: next(ends, None)]


def _written(answer: Message, prompt: str, tokenizer: Tokenizer) -> str:
    """Return the message as the model would write it after the prompt."""
    text: str = answer["content"]
    if calls := answer.get("tool_calls"):
        form = tokenizer.chat.tool_support(has_tools=True).call_format
        written = ID_FIELD.sub("", form.write(call["function"] for call in calls))
        text = f"{text}\n{written}" if text else written
    if (thoughts := answer.get("reasoning_content")) and (tags := tokenizer.reasoning):
        opening = "" if prompt.rstrip().endswith(tags.opening) else f"{tags.opening}\n"
        text = f"{opening}{thoughts}\n{tags.closing}{tags.gap}{text}"
    return text
