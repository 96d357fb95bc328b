"""WebVTT subtitles: a header, then blocks that are cues, notes, styles or regions."""

import html
import re
from functools import partial
from itertools import groupby

from shiftright.documents.formats.document import Document, FormatContext, Line, Malformed, lines_of
from shiftright.documents.formats.subtitles.cues import Cue, cue_slots

_TIME = r"(?:\d+:)?\d\d:\d\d\.\d{3}"
_TIMING = re.compile(rf"\s*{_TIME}[ \t]*-->[ \t]*{_TIME}(?:\s.*)?")
_NOT_A_CUE = re.compile(r"(?:WEBVTT|NOTE|STYLE|REGION)\b")
_EXAMPLE = "Write it like 00:01:02.000 --> 00:01:04.500"


def parse(text: str, context: FormatContext) -> Document:
    if text.strip() and not text.lstrip().startswith("WEBVTT"):
        raise Malformed(1, "should be WEBVTT. Add that line, or name another format")
    cues: list[Cue] = []
    # Only an empty line ends a block: automatic captions have lines of one space in their cues.
    for is_block, group in groupby(lines_of(text), key=lambda line: bool(line.text)):
        block = list(group)
        if not is_block or not any(line.text.strip() for line in block):
            continue
        timing: Line | None = None
        run: list[Line] = []
        for index, line in enumerate(block):
            names_cue = index + 1 < len(block) and "-->" in block[index + 1].text and not run
            if "-->" in line.text and not _TIMING.fullmatch(line.text):
                raise Malformed(line.number, f"has a broken timing. {_EXAMPLE}")
            if "-->" in line.text or not line.text.strip():
                timing, run = line if "-->" in line.text else timing, []
                if timing:
                    cues.append(Cue(timing, run))
            elif timing and not (names_cue and not block[index - 1].text.strip()):
                run.append(line)
        if not timing and not _NOT_A_CUE.match(block[0].text.lstrip()):
            raise Malformed(block[0].number, f"starts a cue that has no timing. {_EXAMPLE}")
    return Document(
        text, cue_slots(text, cues, context, html.unescape, partial(html.escape, quote=False))
    )
