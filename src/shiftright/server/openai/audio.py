"""Transcriptions and translations of an uploaded recording."""

import json
import math
import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any

from starlette.responses import JSONResponse, PlainTextResponse, Response

from shiftright.engine.callers import this_thread
from shiftright.inputs.languages import english_name
from shiftright.server.bodies import Fields, typed
from shiftright.server.errors import Refusal
from shiftright.server.fields import engine_options, take
from shiftright.server.limits import Limits, refuse_above
from shiftright.server.openai.shapes import Json
from shiftright.server.service import Service
from shiftright.server.workers import CLIENT_LEFT, Events
from shiftright.speech.audio import SAMPLE_RATE, Recording, Samples, open_recording
from shiftright.speech.containers import UnreadableRecording
from shiftright.speech.formats import render
from shiftright.speech.transcript import Segment, Transcript

_FORMATS = ("json", "text", "srt", "vtt", "verbose_json")
_GRANULARITIES = ("segment", "word")
_IGNORED = ("user", "chunking_strategy")  # a recording is always cut at its pauses
_UNSUPPORTED = ("include", "keywords", "known_speaker_names", "known_speaker_references")
_TEXT_OPTIONS = ("cache_salt", "target_prefix", "regex")  # even if they read as JSON
_WARNINGS_HEADER = "Shiftright-Warnings"
_MOST_HEADER_CHARACTERS = 2000  # nginx refuses an answer whose headers pass 4 KiB
_PADDING_SECONDS = 0.25  # that a codec may add to a recording of just the limit's length
_FRAMES_PER_SECOND = 100  # OpenAI's unit for `seek`


def transcribe(service: Service, fields: Fields, file: IO[bytes], task: str) -> Response | Events:
    with file:
        fields = {name: value for name, value in fields.items() if value != ""}
        name = service.catalog.speech_name(take(fields, "model", str, ""))
        format = _choice(take(fields, "response_format", str, "json"), "response_format", _FORMATS)
        granularities = _granularities(fields, format)
        streams = take({"stream": typed(fields.pop("stream", None))}, "stream", bool, False)
        if streams and format not in ("json", "text"):
            raise Refusal("A stream needs the response_format json or text.", "stream")
        language, prompt = (str(take(fields, f, str, "")) or None for f in ("language", "prompt"))
        options = _options(fields, service.limits)
        try:
            with open_recording(file, "the recording") as recording:
                transcript = service.catalog.models[name].transcribe(
                    _bounded(recording, service.limits),
                    language,
                    task,
                    prompt=prompt,
                    word_timestamps="word" in granularities,
                    warn=lambda _: None,  # they go to the client, and never to the log
                    **options,
                )
        except UnreadableRecording as error:
            raise Refusal(str(error), "file") from None
    service.audio_seconds.labels(name).inc(transcript.duration)
    if streams:
        return _events(transcript)
    headers = _warnings_header(transcript.warnings)
    if format == "json":
        return JSONResponse(_brief(transcript), headers=headers)
    if format == "verbose_json":
        body = _verbose(transcript, task, granularities, options.get("temperature", 0.0))
        return JSONResponse(body, headers=headers)
    text = f"{transcript.text}\n" if format == "text" else render(transcript, format)
    return PlainTextResponse(
        text, headers=headers, media_type="text/vtt" if format == "vtt" else None
    )


def _choice(value: object, field: str, choices: tuple[str, ...]) -> str:
    if value not in choices:
        raise Refusal(f"{field} must be one of {', '.join(choices)}.", field)
    return str(value)


def _granularities(fields: Fields, format: str) -> set[str]:
    field = "timestamp_granularities"
    given = fields.pop(field, "segment")
    chosen = {
        _choice(g, field, _GRANULARITIES) for g in (given if type(given) is list else [given])
    }
    if "word" in chosen and format in ("json", "text"):
        raise Refusal("Word timestamps need the response_format verbose_json, srt or vtt.", field)
    return chosen


def _options(fields: Fields, limits: Limits) -> dict[str, Any]:
    if field := next((name for name in _UNSUPPORTED if name in fields), None):
        raise Refusal(f"{field} is not supported. Leave it out.", field)
    given = {
        name: str(value) if name in _TEXT_OPTIONS else _json_value(value)
        for name, value in fields.items()
        if name.partition("[")[0] not in _IGNORED
    }
    options = engine_options(given, limits)
    refuse_above(limits.beams, options.get("num_beams", 1), "num_beams", "--max-beams")
    if options.get("temperature") == 0:  # OpenAI's default, which leaves the choice to the server
        del options["temperature"]
    return options


def _json_value(value: object) -> object:
    return list(map(typed, value)) if isinstance(value, list) else typed(value)


def _bounded(recording: Recording, limits: Limits) -> Recording:
    """A few bytes can hold hours of silence, and a file can understate its length."""
    caller = this_thread.caller

    def check(seconds: float) -> None:
        if seconds > limits.audio_seconds + _PADDING_SECONDS:
            raise Refusal(
                f"The recording is longer than this server's limit of {limits.audio_seconds:,} "
                "seconds (--max-audio-seconds). Split it up.",
                "file",
                code="audio_too_long",
            )

    def chunks() -> Iterator[Samples]:
        count = 0
        for chunk in recording.chunks():
            if caller.has_left:  # in silence there is no decoding step that would notice
                raise Refusal("The client has left.", status=CLIENT_LEFT)
            count += len(chunk)
            check(count / SAMPLE_RATE)
            yield chunk

    # Reading a file through is far quicker than to transcribe it up to the limit.
    duration = recording.duration or sum(map(len, chunks())) / SAMPLE_RATE
    check(duration)
    return replace(recording, duration=duration, chunks=chunks)


def _brief(transcript: Transcript) -> Json:
    usage = {"type": "duration", "seconds": math.ceil(transcript.duration)}
    return {"text": transcript.text, "usage": usage} | _warnings_field(transcript)


def _verbose(
    transcript: Transcript, task: str, granularities: set[str], temperature: float
) -> Json:
    code = "en" if task == "translate" else transcript.language
    body = _brief(transcript) | {
        "task": task,
        "language": (english_name(code) or code).lower() if code else "",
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
    encoded = segment.text.encode()
    return {
        "id": index,
        "seek": round(segment.start * _FRAMES_PER_SECOND),
        "start": segment.start,
        "end": segment.end,
        "text": f" {segment.text}",  # as OpenAI's, which clients join as they are
        "tokens": segment.token_ids,
        "temperature": temperature,
        "avg_logprob": segment.mean_logprob,
        "compression_ratio": len(encoded) / len(zlib.compress(encoded)),
        "no_speech_prob": segment.no_speech_probability,
    }


def _events(transcript: Transcript) -> Events:
    yield {"type": "transcript.text.delta", "delta": transcript.text}
    yield {"type": "transcript.text.done", "text": transcript.text} | _warnings_field(transcript)


def _warnings_field(transcript: Transcript) -> Json:
    return {"warnings": transcript.warnings} if transcript.warnings else {}


def _warnings_header(warnings: tuple[str, ...]) -> dict[str, str]:
    """Text and subtitles have no other place for them."""
    shown: list[str] = []
    for warning in warnings:
        if len(json.dumps([*shown, warning])) > _MOST_HEADER_CHARACTERS:
            shown.append(f"There are {len(warnings) - len(shown)} more, which verbose_json lists.")
            break
        shown.append(warning)
    return {_WARNINGS_HEADER: json.dumps(shown)} if shown else {}
