"""Android's own layer of quoting and escapes, within a string resource's XML."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from shiftright.documents.formats.catalogs.message_text import is_bracketed_label
from shiftright.translation.markup import printf
from shiftright.translation.markup.spans import with_spans
from shiftright.translation.passages import (
    LINE_BREAK,
    Mark,
    Passage,
    PassagePart,
    Role,
    outline,
    tidied,
)

_TOKEN = re.compile(
    r"(?P<code>(?:\\u[0-9A-Fa-f]{4})+)|\\(?P<sign>.)|(?P<quote>\")|(?P<space>[ \t\r\n]+)"
    r'|(?:[^\\" \t\r\n]++| (?![ \t\r\n]))++',
    re.DOTALL,
)
_NEW_LINE = Mark("\n", Role.BREAK, LINE_BREAK, is_markup=False)
_TAB = Mark("\t", Role.BREAK, is_markup=False)
_NEEDS_ESCAPE = re.compile(r"""[\\'"\n\t]|[^\S ]|[\x00-\x1f\ufffe\uffff]""")
_ESCAPES = {"\\": "\\\\", "'": "\\'", '"': '\\"', "\n": "\\n", "\t": "\\t"}


def unescaped(content: Passage, escape_xml: Callable[[str], str]) -> list[PassagePart]:
    """Return what the app shows. HTML that is written as text keeps its tags' spelling."""
    parts: list[PassagePart] = []
    is_quoted = False
    for part in _with_html_tags(content, escape_xml):
        if isinstance(part, Mark):
            parts.append(part)
            continue
        for token in _TOKEN.finditer(part):
            if token["quote"]:
                is_quoted = not is_quoted
            elif token["code"]:
                parts += _characters(token[0])
            elif token["space"] and not is_quoted:
                parts.append(" ")
            else:
                text = {"n": "\n", "t": "\t"}.get(token["sign"], token["sign"] or token[0])
                parts += [
                    {"\n": _NEW_LINE, "\t": _TAB}.get(c, c) for c in re.split("([\n\t])", text)
                ]
    return tidied(parts)


def is_format(source: Passage) -> bool:
    """Whether the app passes a string to String.format, which a lone % would make fail."""
    parts = with_spans(source)
    has_lone_sign = any(isinstance(p, str) and "%" in p.replace("%%", "") for p in parts)
    marks = " ".join(part.raw for part in parts if isinstance(part, Mark))
    conversions = set(re.findall(printf.JAVA_DIRECTIVE, marks))
    return not has_lone_sign and not conversions.isdisjoint("sSdf")


def escaped(
    translation: Passage, escape_xml: Callable[[str], str], is_quoted: bool, is_format: bool
) -> str:
    """Spell a string for the file. Between quotes, spaces count as they are."""
    pieces = []
    for part in translation:
        if isinstance(part, Mark) and part.is_markup:
            pieces.append(part.raw)
            continue
        text = part if isinstance(part, str) else part.raw
        if is_format and isinstance(part, str):  # each directive is a mark, so this % is text
            text = re.sub("%%?", "%%", text)
        text = _NEEDS_ESCAPE.sub(lambda m: _ESCAPES.get(m[0]) or f"\\u{ord(m[0]):04X}", text)
        pieces.append(escape_xml(text if is_quoted else re.sub("(?<= ) ", r"\\u0020", text)))
    written = "".join(pieces)
    if is_quoted:
        return f'"{written}"'
    return re.sub(r"\A(?=[@?])", r"\\", re.sub(r"\A | \Z", r"\\u0020", written))


def _with_html_tags(content: Passage, escape_xml: Callable[[str], str]) -> list[PassagePart]:
    has_tags = any(isinstance(part, str) and "<" in part for part in content)
    if not has_tags or is_bracketed_label(outline(content)):
        return tidied(content)
    parts: list[PassagePart] = []
    for part in with_spans(tidied(content)):
        if isinstance(part, Mark) and not part.is_markup:
            is_tag = part.raw[0] == "<" and part.raw[-1] == ">" and "\n" not in part.raw
            part = replace(part, raw=escape_xml(part.raw), is_markup=True) if is_tag else part.raw
        parts.append(part)
    return tidied(parts)


def _characters(escapes: str) -> Iterator[PassagePart]:
    """Decode UTF-16 escapes. Half of a surrogate pair stays as it is."""
    units = bytes.fromhex(escapes.replace("\\u", ""))
    for character in units.decode("utf-16-be", "surrogatepass"):
        is_half = "\ud800" <= character <= "\udfff"
        yield Mark(f"\\u{ord(character):04X}", Role.HIDDEN) if is_half else character
