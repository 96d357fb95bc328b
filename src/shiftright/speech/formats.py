"""A transcript as text, SRT, WebVTT or JSON."""

import html
import json
import os
import re
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import regex

from shiftright.errors import ShiftrightError
from shiftright.files.outputs import open_output
from shiftright.speech.cues import Cue, make_cues, one_line
from shiftright.speech.transcript import Transcript
from shiftright.tokenization.scripts import UNSPACED
from shiftright.tokenization.sentences import STOPS

SUFFIXES = {"text": ".txt", "srt": ".srt", "vtt": ".vtt", "json": ".json"}

_JSON_VERSION = 1
_LINE_PAUSE_SECONDS = 2.0
_UNSPACED_SEAM = regex.compile(rf"[{UNSPACED}，、；：][{UNSPACED}]")
_SRT_MARKUP = re.compile(r"<(?=[/\w])|\{(?=\\)")


def render(transcript: Transcript, format: str = "text") -> str:
    return _RENDERERS[choose_format(format)](transcript)


def save(
    transcript: Transcript,
    path: str | os.PathLike[str],
    format: str | None = None,
    overwrite: bool = False,
) -> None:
    """Write a transcript, by default in its extension's format. An edited one is refused."""
    text = render(transcript, choose_format(format, Path(path)))
    with open_output(Path(path), overwrite=overwrite) as write:
        write(text)


def choose_format(format: str | None, output: Path | None = None) -> str:
    """The one that is named, or else the output's, or else text."""
    by_suffix = {suffix: name for name, suffix in SUFFIXES.items()}
    known = ", ".join(SUFFIXES)
    if format is None:
        suffix = output.suffix.lower() if output else ""
        if suffix and suffix not in by_suffix:
            raise ShiftrightError(
                f"A transcript is not written as {suffix}. End the output's name in "
                f"{', '.join(by_suffix)}, or name a format: {known}."
            )
        return by_suffix.get(suffix, "text")
    name = str(format).lower()
    if (name := by_suffix.get(f".{name}", name)) not in SUFFIXES:
        raise ShiftrightError(f"A transcript has no format {format!r}. Choose one of {known}.")
    return name


def _text(transcript: Transcript) -> str:
    """A line ends with a sentence or at a long pause, so that `translate` sees whole sentences."""
    parts: list[str] = []
    previous_end = 0.0
    for segment in transcript.segments:
        if not (text := one_line(segment.text)):
            continue
        if parts:
            has_ended = parts[-1].rstrip("\"'”’»」』").endswith((*STOPS, "؟", "।"))
            if has_ended or segment.start - previous_end > _LINE_PAUSE_SECONDS:
                parts.append("\n")
            elif not _UNSPACED_SEAM.match(parts[-1][-1] + text[0]):
                parts.append(" ")
        parts.append(text)
        previous_end = segment.end
    return "".join(parts) + "\n" if parts else ""


def _srt(transcript: Transcript) -> str:
    cues = enumerate(make_cues(transcript), 1)
    return "".join(f"{number}\n{_block(cue, ',', _escape_srt)}" for number, cue in cues)


def _escape_srt(line: str) -> str:
    """SRT has no escapes. An invisible word joiner keeps a player from seeing a tag."""
    return _SRT_MARKUP.sub("\\g<0>\u2060", re.sub("-+>", "→", line))


def _vtt(transcript: Transcript) -> str:
    blocks = (_block(cue, ".", _escape_vtt) for cue in make_cues(transcript))
    return "WEBVTT\n\n" + "".join(blocks)


def _escape_vtt(line: str) -> str:
    return html.escape(line, quote=False)


def _block(cue: Cue, point: str, escape: Callable[[str], str]) -> str:
    timing = f"{_clock(cue.start, point)} --> {_clock(cue.end, point)}"
    return "\n".join([timing, *map(escape, cue.lines)]) + "\n\n"


def _clock(time: float, point: str) -> str:
    seconds, milliseconds = divmod(round(1000 * time), 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{point}{milliseconds:03}"


def _json(transcript: Transcript) -> str:
    text = json.dumps({"version": _JSON_VERSION} | asdict(transcript), ensure_ascii=False)
    # A warning may name a file whose name is not UTF-8. Its surrogates become JSON's escapes.
    return text.encode(errors="backslashreplace").decode() + "\n"


_RENDERERS = {"text": _text, "srt": _srt, "vtt": _vtt, "json": _json}
