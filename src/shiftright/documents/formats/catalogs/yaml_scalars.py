"""Writes a string in the style of the YAML scalar that it replaces, if that style can hold it."""

import json
import re
import textwrap
from io import StringIO
from typing import NamedTuple

import yaml

from shiftright.translation.passages import Range

STRING, NULL = "tag:yaml.org,2002:str", "tag:yaml.org,2002:null"
_DUMPER = yaml.SafeDumper(StringIO(), allow_unicode=True)
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]"
)
_HEADER = re.compile(r"[^\r\n]*(?:[ \t]*(?:\r\n?|\n))+( *)")  # with the first line's indentation
_BLANK_LINES = re.compile(r"\A(?:[ \t]*\n)+")
_BETWEEN_FOLDED = re.compile(r"(?m)^(\S.*\n)(?=\n*\S)")
_MIN_WIDTH = 60  # columns; a shorter line was not folded for its length


class Scalar(NamedTuple):
    style: str  # its first character, or "" if it is plain
    is_in_flow: bool  # within brackets or braces

    @property
    def is_block(self) -> bool:
        return self.style in ("|", ">")

    def spelled(self, text: str) -> str:
        """Write the text on one line, with quotes if it needs them."""
        allowed = _DUMPER.analyze_scalar(text)
        may_be_plain = allowed.allow_flow_plain if self.is_in_flow else allowed.allow_block_plain
        if not self.style and may_be_plain and type_of_plain(text) == STRING:
            return text
        if self.style == "'" and allowed.allow_single_quoted and not allowed.multiline:
            return "'" + text.replace("'", "''") + "'"
        quoted = json.dumps(text, ensure_ascii=False)  # JSON's escapes are YAML's too
        return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", quoted)


class BlockScalar(NamedTuple):
    """The lines below a `|` or `>`, without the blank ones around them."""

    text: str
    span: Range
    line_break: str  # with the indentation
    width: int | None  # to fold at

    @classmethod
    def read(cls, source: str, span: Range, value: str, line_end: str) -> "BlockScalar":
        header = _HEADER.match(source, *span)
        assert header is not None
        text = _BLANK_LINES.sub("", value).rstrip(" \t\n")
        own = len(text) - len(text.lstrip(" "))  # spaces that are text
        start, indent = header.end() - own, len(header[1]) - own
        widest = max(len(line.strip()) for line in source[start : span[1]].splitlines())
        width = max(widest, _MIN_WIDTH) if source[span[0]] == ">" else None
        return cls(text, (start, span[1]), line_end + " " * indent, width)

    def spelled(self, text: str) -> str:
        text = _UNPRINTABLE.sub(" ", text)
        lines = text.split("\n")
        if self.width:  # one line break reads as a space, unless a line beside it is indented
            lines = _BETWEEN_FOLDED.sub(r"\1\n", text).split("\n")
            lines = [piece for line in lines for piece in _folded(line, self.width)]
        line_end = self.line_break.rstrip(" ")
        return lines[0] + "".join((self.line_break if one else line_end) + one for one in lines[1:])


def type_of_plain(text: str) -> str:
    """Return a plain scalar's tag. Ruby also reads `:year` as a symbol and `1,000` as a number."""
    if re.fullmatch(r":.+|[-+]?\d[\d,]*(?:\.\d*)?", text):
        return "ruby"
    return str(_DUMPER.resolve(yaml.ScalarNode, text, (True, False)))  # type: ignore[no-untyped-call, unused-ignore]


def _folded(line: str, width: int) -> list[str]:
    if re.search(r"^\s|\s\s|\t|\s$|^$", line):  # folding would change its spaces
        return [line]
    return textwrap.wrap(line, width, break_long_words=False, break_on_hyphens=False)
