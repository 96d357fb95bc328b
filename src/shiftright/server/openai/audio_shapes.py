"""A transcript in the shapes that OpenAI's clients read."""

import json
import math
from contextlib import AbstractContextManager

from starlette.responses import JSONResponse, PlainTextResponse, Response

from shiftright.families.speech import language_name
from shiftright.server.openai.shapes import Json
from shiftright.server.transport.workers import Events
from shiftright.speech.checks import compression_ratio
from shiftright.speech.formats import render
from shiftright.speech.transcriber import Transcription
from shiftright.speech.transcript import Segment, Transcript
from shiftright.speech.word_bounds import space_between

_WARNINGS_HEADER = "Shiftright-Warnings"
_MAX_HEADER_CHARACTERS = 2000  # nginx refuses an answer whose headers pass 4 KiB
_FRAMES_PER_SECOND = 100  # OpenAI's unit for `seek`


def transcript_response(
    transcript: Transcript, format: str, task: str, granularities: set[str], temperature: float
) -> Response:
    headers = _warnings_header(transcript.warnings)
    if format == "json":
        return JSONResponse(_brief(transcript), headers=headers)
    if format == "verbose_json":
        return JSONResponse(_verbose(transcript, task, granularities, temperature), headers=headers)
    text = f"{transcript.text}\n" if format == "text" else render(transcript, format)
    return PlainTextResponse(
        text, headers=headers, media_type="text/vtt" if format == "vtt" else None
    )


def _brief(transcript: Transcript) -> Json:
    usage = {"type": "duration", "seconds": math.ceil(transcript.duration)}
    return {"text": transcript.text, "usage": usage} | _warnings_field(transcript)


def _verbose(
    transcript: Transcript, task: str, granularities: set[str], temperature: float
) -> Json:
    code = "en" if task == "translate" else transcript.language
    body = _brief(transcript) | {
        "task": task,
        "language": language_name(code) if code else "",
        "duration": transcript.duration,
    }
    if "segment" in granularities:
        body["segments"] = [_segment(s, i, temperature) for i, s in enumerate(transcript.segments)]
    if "word" in granularities:
        body["words"] = [
            {"word": word.text.strip(), "start": word.start, "end": word.end}
            for segment in transcript.segments
            for word in segment.words
        ]
    return body


def _segment(segment: Segment, index: int, temperature: float) -> Json:
    return {
        "id": index,
        "seek": round(segment.start * _FRAMES_PER_SECOND),
        "start": segment.start,
        "end": segment.end,
        "text": f" {segment.text}",  # as OpenAI's, which clients join as they are
        "tokens": segment.token_ids,
        "temperature": temperature,
        "avg_logprob": segment.mean_logprob,
        "compression_ratio": compression_ratio(segment.text),
        "no_speech_prob": segment.no_speech_probability,
    }


def transcript_events(transcription: AbstractContextManager[Transcription]) -> Events:
    with transcription as segments:
        deltas = [""]
        for segment in segments:
            deltas.append(space_between(deltas[-1], segment.text) + segment.text)
            yield {"type": "transcript.text.delta", "delta": deltas[-1]}
    yield {"type": "transcript.text.done", "text": "".join(deltas)} | _warnings_field(segments)


def _warnings_field(transcript: Transcript | Transcription) -> Json:
    return {"warnings": transcript.warnings} if transcript.warnings else {}


def _warnings_header(warnings: tuple[str, ...]) -> dict[str, str]:
    """Return the warnings that fit in a header. Text and subtitles have no other place."""
    shown: list[str] = []
    for warning in warnings:
        if len(json.dumps([*shown, warning])) > _MAX_HEADER_CHARACTERS:
            shown.append(f"There are {len(warnings) - len(shown)} more, which verbose_json lists.")
            break
        shown.append(warning)
    return {_WARNINGS_HEADER: json.dumps(shown)} if shown else {}
