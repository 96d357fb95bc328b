"""What a chat adds to a request: its prompt, and the rules for reasoning and tool calls."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from shiftright.errors import ShiftrightError
from shiftright.generation.reasoning import EFFORT, Reasoning, reasoning_after
from shiftright.generation.tool_grammar import tool_rules
from shiftright.inputs.kinds import SWITCH
from shiftright.inputs.messages import Message, check_messages
from shiftright.inputs.tools import Tool, ToolOffer, check_offer, check_tools
from shiftright.tokenization.escaping import EscapedPrompt, escape
from shiftright.tokenization.reasoning import SWITCHES
from shiftright.tokenization.tokenizer import Tokenizer
from shiftright.tokenization.tools.adapting import adapt, without_call_syntax
from shiftright.tokenization.tools.call_format import CallFormat
from shiftright.tokenization.tools.parsing import CallParser

# These speak of the output's tokens from the first on, so no reasoning can come before them.
_WITHOUT_REASONING = ("target_prefix", "force_words", "force_words_ids", "return_alternatives")


def escape_message(message: Message, tokenizer: Tokenizer) -> Any:
    """Hide the tokens that a message spells. System and assistant keep tags like <think>."""
    if message["role"] == "tool":  # `adapt` breaks up the tokens in a result
        rest = escape({**message, "content": ""}, tokenizer.control_pieces)
        return rest | {"content": message["content"]}
    if message["role"] in ("system", "assistant"):
        return escape(message, tokenizer.special_pieces)
    return escape(message, tokenizer.control_pieces)


class Chat:
    def __init__(self, tokenizer: Tokenizer, given: Mapping[str, Any]) -> None:
        """Check and keep the CHAT_OPTIONS among the `given` options."""
        self._template, self._tokenizer = tokenizer.chat, tokenizer
        self._template.require()
        self._variables = given.get("template_variables") or {}
        if not isinstance(self._variables, Mapping):
            raise ShiftrightError("template_variables must be a dict.")
        self.reasoning = tokenizer.reasoning
        self.max_reasoning_tokens = self._check_effort(given)
        if (most := self.max_reasoning_tokens) is not None:
            self._variables = {**self._variables, **dict.fromkeys(SWITCHES, most > 0)}
        continues = given.get("continue_final_message") or False
        self.continues: bool = SWITCH.check("continue_final_message", continues)
        tools = [] if given.get("tools") is None else check_tools(given["tools"])
        offer = check_offer(tools, given.get("tool_choice"), given.get("parallel_tool_calls"))
        self.calls: ToolCalls | None = None
        if offer:
            support = self._template.tool_support(has_tools=True)
            if offer.is_required and not support.knows_tools:
                # A model that has not learned where calls end would repeat its call for ever.
                offer = replace(offer, is_single=True)
            self.calls = ToolCalls(offer, support.call_format, tokenizer)

    def prompt(self, conversation: Any, label: str = "") -> str:
        """Render a conversation, or a string as the user's one message. `label` begins an error."""
        if isinstance(conversation, str):
            conversation = [{"role": "user", "content": conversation}]
        try:
            return self._render(conversation)
        except ShiftrightError as error:
            raise ShiftrightError(f"{label}: {error}" if label else str(error)) from None

    def reasoning_after(self, prompt: Sequence[int]) -> Reasoning | None:
        return reasoning_after(prompt, self._tokenizer, self.continues, self.max_reasoning_tokens)

    def _check_effort(self, given: Mapping[str, Any]) -> int | None:
        effort = given.get("reasoning_effort")
        most: int | None = None if effort is None else EFFORT.check("reasoning_effort", effort)
        steering = next((name for name in _WITHOUT_REASONING if given.get(name)), None)
        if not (steering and self.reasoning):
            return most
        if most:
            raise ShiftrightError(
                f"No reasoning can come before {steering}. Leave out one of them."
            )
        return 0

    def _render(self, conversation: Any) -> str:
        messages, variables = check_messages(conversation), dict(self._variables)
        if self.continues and (messages[-1]["role"] != "assistant" or "tool_calls" in messages[-1]):
            raise ShiftrightError(
                "With continue_final_message, the last message must be the assistant's text."
            )
        tools = list(self.calls.offer.tools) if self.calls else []
        try:
            escaped = [escape_message(message, self._tokenizer) for message in messages]
            escaped_tools = escape(tools, self._tokenizer.special_pieces)
        except RecursionError:
            raise ShiftrightError("A message or tool is nested too deeply. Flatten it.") from None
        if self.continues:  # the caller writes for the model, with any of its tokens
            escaped[-1] = messages[-1]
        prompt = self._fill(escaped, escaped_tools, variables)
        if self.reasoning and self.max_reasoning_tokens == 0:
            prompt = self.reasoning.closed(prompt)
        return prompt if (escaped, escaped_tools) == (messages, tools) else EscapedPrompt.of(prompt)

    def _fill(self, messages: list[Message], tools: list[Tool], variables: dict[str, Any]) -> str:
        if tools or any(one["role"] == "tool" or "tool_calls" in one for one in messages):
            support = self._template.tool_support(bool(tools or variables.get("tools")))
            if not (tools or variables.get("tools") or support.writes_calls):
                messages = without_call_syntax(messages, self._tokenizer.control_pieces)
            elif not support.writes_calls:
                messages = self._with_reasoning_before_calls(messages, variables)
            messages, for_tools = adapt(messages, tools, support, self._tokenizer.control_pieces)
            variables |= for_tools
        render = self._template.render_unfinished if self.continues else self._template.render
        return render(messages, variables)

    def _with_reasoning_before_calls(
        self, messages: list[Message], variables: dict[str, Any]
    ) -> list[Message]:
        """Begin the calls that we write for a template with empty reasoning, as the model would.

        After a call with none, it repeats the call or loses track of whose turn it is.
        """
        if (form := self.reasoning) is None:
            return messages
        first_call = next((i for i, one in enumerate(messages) if "tool_calls" in one), 0)
        asking = self._template.render(messages[:first_call], variables) if first_call else ""
        if asking.rstrip().endswith(form.closing):  # the template writes that itself
            return messages
        empty = f"{form.opening}\n\n{form.closing}"
        return [
            {**one, "content": f"{empty}\n{one['content']}".rstrip()}
            if "tool_calls" in one and form.closing not in one["content"]
            else one
            for one in messages
        ]


class ToolCalls:
    """Enforces and reads the calls that one request's answers may make."""

    def __init__(self, offer: ToolOffer, form: CallFormat, tokenizer: Tokenizer) -> None:
        self.offer, self.form = offer, form
        self.parser = CallParser(form, offer.callable, offer.is_single)
        self._special = {piece: i for i, piece in tokenizer.special_among(form.parts).items()}

    def rules(self, has_text_rule: bool) -> str | None:
        return tool_rules(self.offer, self.form, self._special, has_text_rule)
