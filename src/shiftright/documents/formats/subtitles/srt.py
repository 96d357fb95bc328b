"""SubRip subtitles: a number, a timing line and the text, for each cue."""

import re

from shiftright.documents.formats.document import Document, FormatContext, Line, Malformed, lines_of
from shiftright.documents.formats.subtitles.cues import Cue, cue_slots

_TIME = r"-?\d+:\d\d?:\d\d?(?:[,.:]\d+)?"
_TIMING = re.compile(rf"\s*{_TIME} *--> *{_TIME}(?:\s.*)?")
_LIKE_TIMING = re.compile(r"\s*\d+:\d+:\S*\s*-*>|.*\d\s*-->\s*\d")
_EXAMPLE = "Write it like 00:01:02,000 --> 00:01:04,500"


def parse(text: str, context: FormatContext) -> Document:
    lines = [line for line in lines_of(text) if line.text.strip()]
    runs: list[tuple[Line, list[Line]]] = []  # a timing, and text lines with nothing between them
    for index, line in enumerate(lines):
        following = lines[index + 1].text if index + 1 < len(lines) else ""
        after_blank = index == 0 or lines[index - 1].number < line.number - 1
        is_number = line.text.strip(" \t\ufeff").isdecimal()
        if _TIMING.fullmatch(line.text):
            runs.append((line, []))
        elif _LIKE_TIMING.match(line.text):
            raise Malformed(line.number, f"has a broken timing. {_EXAMPLE}")
        elif is_number and (_TIMING.fullmatch(following) or _LIKE_TIMING.match(following)):
            pass
        elif not runs or (is_number and after_blank and runs[-1][1]):
            raise Malformed(line.number, f"starts a cue that has no timing. {_EXAMPLE}")
        elif after_blank:
            runs.append((runs[-1][0], [line]))
        else:
            runs[-1][1].append(line)
    return Document(text, cue_slots(text, [Cue(*run) for run in runs], context, str, _escaped))


def _escaped(text: str) -> str:
    return text.replace("-->", "->")
