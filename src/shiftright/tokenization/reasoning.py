"""The tags between which a model reasons before it answers, as its template and tokens show."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from shiftright.errors import ShiftrightError
from shiftright.families.prompting import Fill

SWITCHES = ("enable_thinking", "thinking")  # the variables by which templates turn it on or off

_THOUGHT, _ANSWER = "Sample thought", "Sample answer"
_QUESTION = {"role": "user", "content": "A question"}
_KEYS = ("reasoning_content", "reasoning", "thinking")  # where templates look for it in a message
# A pair of tags around the sample or around nothing, and the line breaks after it.
_BLOCK = re.compile(
    rf"(?P<opening>([<\[])([^\s<>\[\]/]+[>\]]))\s*(?:{_THOUGHT})?\s*"
    r"(?P<closing>\2/\3)(?P<gap>\n*)"
)
_NAMES = ("think", "thinking", "thought", "reasoning")
_CLOSINGS = (*(f"</{name}>" for name in _NAMES), *(f"[/{name.upper()}]" for name in _NAMES))


class Split(NamedTuple):
    """An output's parts, without the tags. Each is None unless it has begun."""

    reasoning: str | None
    answer: str | None


@dataclass(frozen=True)
class ReasoningFormat:
    """The tags around a model's reasoning.

    An output reads: opening REASONING closing gap ANSWER, or is an answer alone.
    """

    opening: str
    closing: str
    gap: str = "\n\n"

    @property
    def tags(self) -> tuple[str, str]:
        return self.opening, self.closing

    def split(self, output: str, is_open: bool) -> Split:
        """Split an output. With `is_open`, the prompt has written the opening tag."""
        if not is_open:
            start = output.lstrip()
            if not start.startswith(self.opening):
                return Split(None, None if self.opening.startswith(start) else output)
            output = start.removeprefix(self.opening)
        reasoning, closing, answer = output.partition(self.closing)
        return Split(reasoning, answer if closing else None)

    def closed(self, prompt: str) -> str:
        """Return the prompt with an end to the reasoning that it opens, if it opens any."""
        is_open = prompt.rstrip().endswith(self.opening)
        return f"{prompt}\n{self.closing}{self.gap}" if is_open else prompt


def find_format(
    fill: Fill, template: str, is_token: Callable[[str], bool]
) -> ReasoningFormat | None:
    """Take the tags that the template writes. Failing that, look for ones with a telling name."""

    def render(messages: Sequence[Mapping[str, Any]], **variables: Any) -> str:
        try:
            return fill(messages, variables).rpartition(_QUESTION["content"])[2]
        except ShiftrightError:
            return ""

    answer = {"role": "assistant", "content": _ANSWER, **dict.fromkeys(_KEYS, _THOUGHT)}
    history = render([_QUESTION, answer], add_generation_prompt=False)
    on, off = (render([_QUESTION], **dict.fromkeys(SWITCHES, state)) for state in (True, False))
    blocks = [block for block in _BLOCK.finditer(history) if _THOUGHT in block[0]]
    blocks += [block for block in _BLOCK.finditer(off) if block[0] not in on]
    if blocks:
        return ReasoningFormat(*blocks[0].group("opening", "closing", "gap"))
    for closing in _CLOSINGS:
        opening = closing.replace("/", "")
        if closing in template or on.rstrip().endswith(opening) or is_token(closing):
            return ReasoningFormat(opening, closing)
    return None
