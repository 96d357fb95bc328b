"""What SRT and WebVTT share: the text of a cue."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from shiftright.documents.document import Line, Slot, prose_slot
from shiftright.translation.marks import Mark, Passage, Role, marked, tidied

_MOST_LINES = 10  # that are read as one; no screen shows more
_MARKUP = re.compile(r"<(/?)([A-Za-z]*)(?:(?<=[A-Za-z])|\d+:)[^<>]{0,300}>|\{\\[^{}]{0,300}\}")
# A line that a new speaker starts: with a dash, a name in capitals or a voice tag.
_SPEAKER = re.compile(
    r"(?:<(?!v[ .])[^<>]*>|\{[^{}]*\}|\s)*(?:[-–—]|>>|&gt;&gt;|[A-Z][A-Z\d .']+:|<v[ .]|[♪\[(])"
)
_SPEAKER_MARK = re.compile(r"^\s*(?:[-–—]|>>)\s*")


def cue_slots(
    text: str,
    lines: Sequence[Line],
    unescape: Callable[[str], str] = str,
    escape: Callable[[str], str] = str,
) -> list[Slot]:
    """One slot for each speaker, whose lines are read as one."""
    turns: list[list[Line]] = []
    for line in lines:
        if not turns or _SPEAKER.match(line.text) or len(turns[-1]) == _MOST_LINES:
            turns.append([])
        turns[-1].append(line)
    slots = []
    for turn in turns:
        parts = marked([" ".join(line.text.strip() for line in turn)], _markup)
        passage = marked([unescape(p) if isinstance(p, str) else p for p in parts], _dash)
        first, last = turn[0], turn[-1]
        start, end = first.end - len(first.text.lstrip()), last.start + len(last.text.rstrip())
        write = partial(_written, escape=escape, count=len(turn), line_end=first.line_end)
        slots.append(prose_slot(text, start, end, first.number, passage, write))
    return slots


def _markup(text: str) -> list[tuple[int, int, Mark]]:
    spans = []
    for match in _MARKUP.finditer(text):
        role = Role.CLOSE if match[1] else Role.OPEN if match[2] else Role.HIDDEN
        name = (match[2] or "").lower()
        spans.append((*match.span(), Mark(match[0], Role.BREAK if name == "v" else role, name)))
    return spans


def _dash(text: str) -> list[tuple[int, int, Mark]]:
    match = _SPEAKER_MARK.match(text)
    return [(*match.span(), Mark(match[0], Role.BREAK, is_markup=False))] if match else []


def _written(passage: Passage, escape: Callable[[str], str], count: int, line_end: str) -> str:
    """On as many lines as before, about equally long, if it has the words for them."""
    text, visible, spaces = "", 0, {}  # from an offset to the characters that show before it
    for part in tidied(p if isinstance(p, str) or p.is_markup else p.raw for p in passage):
        if isinstance(part, Mark):
            text += part.raw
            continue
        part = escape(part)
        for space in re.finditer(r"(?<![ ]) (?![ \-–—])", part):  # a dash would be a new speaker
            spaces[len(text) + space.start()] = visible + space.start()
        text, visible = text + part, visible + len(part)
    spaces = {at: before for at, before in spaces.items() if 0 < before < visible - 1}
    breaks = {
        min(spaces, key=lambda at: abs(spaces[at] - visible * line / count))
        for line in range(1, count if spaces else 0)
    }
    return "".join(line_end if at in breaks else character for at, character in enumerate(text))
