"""A transcript as text, SRT, WebVTT or JSON."""

import html
import json
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

from shiftright.errors import ShiftrightError
from shiftright.files.outputs import open_output
from shiftright.speech.cues import TimedCue, channel_label, make_cues, one_line
from shiftright.speech.transcriber import Transcription
from shiftright.speech.transcript import Transcript
from shiftright.speech.word_bounds import space_between
from shiftright.tokenization.sentences import STOPS

SUFFIXES = {"text": ".txt", "srt": ".srt", "vtt": ".vtt", "json": ".json"}

SUBTITLES = ("srt", "vtt")  # whose cues are timed by their words

_JSON_VERSION = 1
_LINE_PAUSE_SECONDS = 2.0
_SRT_MARKUP = re.compile(r"<(?=[/\w])|\{(?=\\)")


def render(transcript: Transcript, format: str = "text") -> str:
    return "".join(render_iter(transcript, format))


def render_iter(transcript: Transcript | Transcription, format: str = "text") -> Iterator[str]:
    """Yield the text in pieces, as soon as the segments allow. JSON comes only at the end."""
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
    """Return the format that is named, or else that of the output's extension, or else text."""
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


def _text(transcript: Transcript | Transcription) -> Iterator[str]:
    """End a line with a sentence or at a long pause, so that `translate` sees whole sentences."""
    last, last_text = None, ""  # on the open line
    for segment in transcript.segments:
        if not (text := one_line(segment.text)):
            continue
        if last is None:
            opening = channel_label(segment)
        elif segment.start - last.end > _LINE_PAUSE_SECONDS or segment.channel != last.channel:
            opening = "\n" + channel_label(segment)
        else:
            opening = space_between(last_text, text)
        if text.rstrip("\"'”’»」』").endswith((*STOPS, "؟", "।")):
            yield opening + text + "\n"
            last = None
        else:
            yield opening + text
            last, last_text = segment, text
    if last:
        yield "\n"


def _srt(transcript: Transcript | Transcription) -> Iterator[str]:
    for number, cue in enumerate(make_cues(transcript), 1):
        yield f"{number}\n{_block(cue, ',', _escape_srt)}"


def _escape_srt(line: str) -> str:
    """Defuse arrows and tags, the latter with an invisible word joiner. SRT has no escapes."""
    return _SRT_MARKUP.sub("\\g<0>\u2060", re.sub("-+>", "→", line))


def _vtt(transcript: Transcript | Transcription) -> Iterator[str]:
    blocks = (_block(cue, ".", partial(html.escape, quote=False)) for cue in make_cues(transcript))
    yield "WEBVTT\n\n" + next(blocks, "")  # no header is printed before an error
    yield from blocks


def _block(cue: TimedCue, point: str, escape: Callable[[str], str]) -> str:
    timing = f"{_clock(cue.start, point)} --> {_clock(cue.end, point)}"
    return "\n".join([timing, *map(escape, cue.lines)]) + "\n\n"


def _clock(time: float, point: str) -> str:
    seconds, milliseconds = divmod(round(1000 * time), 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{point}{milliseconds:03}"


def _json(transcript: Transcript | Transcription) -> Iterator[str]:
    if isinstance(transcript, Transcription):
        transcript = transcript.finish()
    text = json.dumps({"version": _JSON_VERSION} | asdict(transcript), ensure_ascii=False)
    # A warning may name a file whose name is not UTF-8. Its surrogates become JSON's escapes.
    yield text.encode(errors="backslashreplace").decode() + "\n"


_RENDERERS = {"text": _text, "srt": _srt, "vtt": _vtt, "json": _json}
