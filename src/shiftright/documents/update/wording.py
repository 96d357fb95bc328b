"""Compares passages whatever the spelling of their markup, and reads a person's text as one."""

import re
from collections import deque
from collections.abc import Callable
from dataclasses import replace

import regex

from shiftright.tokenization.scripts import UNSPACED
from shiftright.translation.markup.matching import with_marks_of
from shiftright.translation.markup.soft_breaks import insert_soft_breaks
from shiftright.translation.markup.spans import with_spans
from shiftright.translation.passages import (
    Mark,
    Passage,
    PassagePart,
    Role,
    as_written,
    has_role,
    marked,
    tidied,
    unfused,
)
from shiftright.translation.segments import TextSegment

_WORD = regex.compile(rf"[{UNSPACED}]|[\w--[{UNSPACED}]]+", regex.V1)
_WRAPPED = regex.compile(rf" (?=[{UNSPACED}])(?<=[{UNSPACED}，。、！？；：] )")
_SPACE = " \t\r\n"  # a no-break space counts as text, since putting one in is a correction
_SPACES = re.compile(f"[{_SPACE}]+")
_ESCAPE = re.compile(r"\\(?=[!-/:-@\[-`{-~])")
_TAG_SPELLING = re.compile(r"""[\s"']|/(?=>)|(?<=[a-z])\d+(?=/?>\Z)""")  # Word's are numbered
_EMPHASIS = {"_": "*", "__": "**", "<em>": "*", "</em>": "*", "<strong>": "**", "</strong>": "**"}
XML_TAG = r"</?[a-zA-Z][^<>]*>|\{\\[^{}]*\}"  # or a subtitle's
_MARK = "\ue000"
_ANY_MARK = re.compile(f"{_MARK}[^{_MARK}]*{_MARK}")


def flat(passage: Passage) -> Passage:
    return tidied(unfused(passage))


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def own_words(source: Passage) -> Passage:
    """Return a source without the terms that the glossary has put into it."""
    return tidied(as_written(flat(source)))


def plain(passage: Passage) -> str:
    """Return the text that a reader sees."""
    return without_marks(signature(passage))


def signature(passage: Passage) -> str:
    """Return the text with what its markup means, such as a link's target."""
    text = _spelled(passage, meaning).replace("&lt;", "<").replace("&amp;", "&")
    return text if text.isascii() else _WRAPPED.sub("", text)


def without_marks(signature: str) -> str:
    return _single_spaced(_ANY_MARK.sub("", signature))


def source_key(source: Passage) -> str:
    """Return what a translation depends on: the text, and where it has tags and line breaks."""
    parts = (
        replace(p, is_markup=True) if isinstance(p, Mark) and p.raw[:1] in ("\r", "\n") else p
        for p in own_words(source)
    )
    return _spelled(list(parts), lambda mark: mark.role.value)


def meaning(mark: Mark) -> str:
    """Return what is left of a tag once its spelling is taken away."""
    if mark.name == "range":  # a bookmark, which Word leaves wherever someone has last typed
        return ""
    return _EMPHASIS.get(mark.raw) or _TAG_SPELLING.sub("", mark.raw)


def _spelled(passage: Passage, describe: Callable[[Mark], str]) -> str:
    def text(part: PassagePart) -> str:
        if isinstance(part, str) or not part.is_markup:
            return part if isinstance(part, str) else part.raw
        if part.role in (Role.SOFT_BREAK, Role.WORD):
            return " " if part.role is Role.SOFT_BREAK else re.sub(r"\d+/>\Z", "/>", part.raw)
        gap, described = " " * (part.role is Role.BREAK), describe(part)
        return f"{_MARK}{described}{_MARK}{gap}" if described else gap

    return _single_spaced(_ESCAPE.sub("", "".join(map(text, unfused(passage)))))


def _single_spaced(text: str) -> str:
    is_so_already = text.isprintable() and "  " not in text
    return (text if is_so_already else _SPACES.sub(" ", text)).strip(" ")


def marks_of(passage: Passage) -> list[Mark]:
    return [part for part in unfused(passage) if isinstance(part, Mark)]


def tags_of(passage: Passage) -> list[Mark]:
    return [
        mark for mark in marks_of(passage) if mark.is_markup and mark.role is not Role.SOFT_BREAK
    ]


def trimmed(passage: Passage) -> TextSegment:
    """Take the space off both ends."""
    core, edges = deque(tidied(passage)), (list[PassagePart](), list[PassagePart]())
    while core and _is_space(core[0]):
        edges[0].append(core.popleft())
    while core and _is_space(core[-1]):
        edges[1].insert(0, core.pop())
    if core and isinstance(first := core[0], str):
        core[0] = text = first.lstrip(_SPACE)
        edges[0].append(first.removesuffix(text))
    if core and isinstance(last := core[-1], str):
        core[-1] = text = last.rstrip(_SPACE)
        edges[1].insert(0, last.removeprefix(text))
    return TextSegment(tidied(edges[0]), list(core), tidied(edges[1]))


def _is_space(part: PassagePart) -> bool:
    raw = part if isinstance(part, str) else part.raw
    return has_role(part, Role.SOFT_BREAK) or bool(_SPACES.fullmatch(raw))


def with_soft_breaks_of(source: Passage, translation: Passage) -> Passage:
    """Spread a translation anew over its source's subtitles."""
    text = tidied(" " if has_role(part, Role.SOFT_BREAK) else part for part in translation)
    if len(text) < len(translation) or any(has_role(part, Role.SOFT_BREAK) for part in translation):
        text = [_WRAPPED.sub("", part) if isinstance(part, str) else part for part in text]
    return insert_soft_breaks(trimmed(text).sentence, source)


def as_passage(source: Passage, text: str) -> Passage:
    """Return a person's text with the source's marks in it. Raises UnusableTranslation."""
    parts = tidied(" " if has_role(part, Role.SOFT_BREAK) else part for part in own_words(source))
    spelled = [(mark.raw, mark) for mark in tags_of(parts) if mark.raw]
    return insert_soft_breaks(with_marks_of(parts, spelled, text), flat(source))


def with_guessed_marks(text: str, pattern: str = XML_TAG) -> Passage:
    """Return a passage for a text whose markup is known only by its spelling."""

    def mark(raw: str) -> Mark:
        if raw.startswith("`") or re.fullmatch(r"<(?:field|math|code)\d*/>", raw):
            return Mark(raw)
        role = Role.CLOSE if raw.startswith("</") else Role.OPEN
        return Mark(raw, Role.HIDDEN if raw.endswith("/>") else role, raw.strip("</>0123456789"))

    found = marked([text], lambda own: ((*m.span(), mark(m[0])) for m in re.finditer(pattern, own)))
    return with_spans(found)
