"""The text that a model writes around the names and arguments of its tool calls."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

SAMPLE_ID = "sampleid0"  # where a format has a call's id, it has this one

# An id with what introduces it: a JSON key or a token. Models often leave both out.
ID_FIELD = re.compile(
    rf'(,\s*"\w+":\s*"{SAMPLE_ID}"|"\w+":\s*"{SAMPLE_ID}",\s*|(?:\[\w+\])?{SAMPLE_ID})'
)
_JSON_START = re.compile(r'\[?\s*\{\s*"')


@dataclass(frozen=True)
class CallFormat:
    """The text around a template's tool calls.

    Two calls read: opening NAME middle ARGUMENTS separator NAME middle ARGUMENTS closing.
    """

    opening: str
    middle: str
    separator: str | None  # None if an answer holds only one call
    closing: str

    @property
    def parts(self) -> tuple[str, ...]:
        return self.opening, self.middle, self.separator or "", self.closing

    @property
    def start_marker(self) -> str:
        """What comes before any JSON, such as <tool_call>. Some formats have nothing there."""
        return _JSON_START.split(self.opening)[0].strip()

    @property
    def end_marker(self) -> str:
        return self.closing.rpartition("}")[2].removeprefix("]").strip()

    def write(self, calls: Iterable[Mapping[str, Any]]) -> str:
        """Write calls, each given as a name and arguments, in this format."""
        written = (
            call["name"] + self.middle + json.dumps(call["arguments"], ensure_ascii=False)
            for call in calls
        )
        return self.opening + (self.separator or "").join(written) + self.closing


TAGGED = CallFormat(
    '<tool_call>\n{"name": "',
    '", "arguments": ',
    '}\n</tool_call>\n<tool_call>\n{"name": "',
    "}\n</tool_call>",
)
LISTED = CallFormat(
    '<|tool_call|>[{"name": "', '", "arguments": ', '}, {"name": "', "}]<|/tool_call|>"
)


def read_format(one: str, two: str | None, name: str, arguments: str) -> CallFormat | None:
    """Infer the format from a template's rendering of a sample call, once and twice.

    Return None unless the name comes first and the arguments are JSON.
    """
    opening, _, rest = one.partition(name)
    middle, found, closing = rest.partition(arguments)
    if not found or not opening or name in rest:
        return None
    single, call = CallFormat(opening, middle, None, closing), name + middle + arguments
    first, last = opening + call, call + closing
    if two is None or two.count(call) != 2 or not (two.startswith(first) and two.endswith(last)):
        return single
    return replace(single, separator=two.removeprefix(first).removesuffix(last))
