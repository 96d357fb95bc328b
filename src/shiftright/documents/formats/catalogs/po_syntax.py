"""Reads a gettext catalog's entries with their places, and writes its strings, as gettext does."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from shiftright.documents.formats.document import Malformed

_TOKEN = re.compile(
    r"(?P<comment>#[^\r\n]*)|(?P<keyword>msgctxt|msgid_plural|msgid|msgstr(?:\s*\[\s*\d+\s*\])?)"
    r'|"(?P<string>(?:[^"\\\r\n]|\\[^\r\n])*)"|(?P<line_end>\r\n?|\n)|(?P<fault>\S)'
)
_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|x([0-9A-Fa-f]+)|(.))", re.DOTALL)
_ESCAPED = dict(zip('ntbrfva\\"', '\n\t\b\r\f\v\a\\"', strict=True))
_SPELLINGS = {ord(character): f"\\{letter}" for letter, character in _ESCAPED.items()}
_BYTES = {code: f"\\{code & 0xFF:03o}" for code in [*range(32), 127, *range(0xDC80, 0xDD00)]}
# The keywords that each may follow. "" is the start of an entry.
_FOLLOWS = {
    "msgctxt": ("",),
    "msgid": ("", "msgctxt"),
    "msgid_plural": ("msgid",),
    "msgstr": ("msgid",),
    "msgstr[": ("msgid_plural", "msgstr["),
}


class Comment(NamedTuple):
    start: int
    text: str


@dataclass(slots=True)
class Field:
    keyword: str  # "msgstr[" for any plural form
    line: int
    start: int
    end: int = 0  # of its last string; 0 while it has none
    spelled: bytes = b""

    @property
    def text(self) -> str:
        return self.spelled.decode(errors="surrogateescape")


@dataclass(slots=True)
class PoEntry:
    comments: list[Comment] = field(default_factory=list)
    fields: list[Field] = field(default_factory=list)

    def get(self, keyword: str) -> str | None:
        for one in self.fields:
            if one.keyword == keyword:
                return one.text
        return None

    @property
    def start(self) -> int:
        return min(one[0].start for one in (self.comments, self.fields) if one)

    @property
    def translations(self) -> list[Field]:
        return [one for one in self.fields if one.keyword.startswith("msgstr")]


def read_entries(text: str) -> list[PoEntry]:
    entries: dict[tuple[str | None, str | None], PoEntry] = {}
    for entry in _entries(text):
        if entries.setdefault((entry.get("msgctxt"), entry.get("msgid")), entry) is not entry:
            line = entry.fields[0].line
            raise Malformed(line, "repeats an earlier msgid. Merge them with msguniq")
    return list(entries.values())


def spelled(keyword: str, text: str, line_end: str) -> str:
    """Write a keyword and its text, with a string for each line."""
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    strings = [f'"{line.translate(_BYTES | _SPELLINGS)}"' for line in lines]
    return f"{keyword} " + line_end.join(strings if len(strings) == 1 else ['""', *strings])


def _entries(text: str) -> Iterator[PoEntry]:
    entry, comments, line = PoEntry(), list[Comment](), 1
    last_kind = None
    for token in _TOKEN.finditer(text):
        kind, last = token.lastgroup, entry.fields[-1] if entry.fields else None
        if kind == "line_end":
            line += 1
        elif kind == "comment":  # those above an obsolete entry are its own
            is_obsolete = token[0].startswith("#~")
            comments = [] if is_obsolete else [*comments, Comment(token.start(), token[0])]
        elif kind == "string" and last and last_kind != "comment":
            last.spelled += _unescaped(token["string"], line)
            last.end = token.end()
        elif kind != "keyword" or (last and not last.end):
            raise Malformed(line, 'is not like msgid "text". Check its keyword and quotes')
        elif last_kind == "comment" and entry.translations and token[0].startswith("msgstr"):
            raise Malformed(line, "follows a comment within its entry. Move that above the entry")
        else:
            keyword = "msgstr[" if "[" in token[0] else token[0]
            if entry.translations and "" in _FOLLOWS[keyword]:
                yield entry
                entry, last = PoEntry(), None
            _check_order(last, keyword, line)
            entry.comments += comments
            entry.fields.append(Field(keyword, line, token.start()))
            comments = []
        last_kind = last_kind if kind == "line_end" else kind
    if entry.fields and not (entry.translations and entry.fields[-1].end):
        raise _incomplete(entry.fields[-1])
    if entry.fields:
        yield entry


def _check_order(last: Field | None, keyword: str, line: int) -> None:
    if (last.keyword if last else "") in _FOLLOWS[keyword]:
        return
    if last is None or last.keyword.startswith("msgstr"):
        raise Malformed(line, f"has a {keyword} that belongs to no msgid. Remove it")
    raise _incomplete(last)


def _incomplete(last: Field) -> Malformed:
    return Malformed(last.line, f"has a {last.keyword} whose entry is incomplete. Complete it")


def _unescaped(string: str, line: int) -> bytes:
    def meaning(match: re.Match[bytes]) -> bytes:
        octal, hexadecimal, letter = match.groups()
        if not letter:
            return bytes([(int(octal, 8) if octal else int(hexadecimal, 16)) & 0xFF])
        if letter.decode("latin-1") not in _ESCAPED:
            raise Malformed(line, "has a backslash that escapes nothing. Double it")
        return _ESCAPED[letter.decode()].encode()

    return _ESCAPE.sub(meaning, string.encode())
