"""Transcriptions and translations of an uploaded recording."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import IO, Any

from starlette.responses import Response

from shiftright.server.errors import Refusal
from shiftright.server.openai.audio_shapes import transcript_events, transcript_response
from shiftright.server.parsing.bodies import Fields, typed
from shiftright.server.parsing.fields import TEXT_OPTIONS, engine_options, take
from shiftright.server.resources.limits import Limits, refuse_above
from shiftright.server.resources.memory_costs import RECORDING_BYTES
from shiftright.server.service import Service
from shiftright.server.transport.workers import Events
from shiftright.speech.audio import open_recording
from shiftright.speech.features import SAMPLE_RATE, Floats
from shiftright.speech.formats import SUBTITLES
from shiftright.speech.recording import Recording, UnreadableRecording
from shiftright.speech.transcriber import Progress, Transcription
from shiftright.translation.cancellation import stop_if_cancelled

_FORMATS = ("json", "text", "srt", "vtt", "verbose_json")
_GRANULARITIES = ("segment", "word")
_IGNORED = ("chunking_strategy",)  # a recording is always cut at its pauses
_UNSUPPORTED = ("include", "keywords", "known_speaker_names", "known_speaker_references")
_PADDING_SECONDS = 0.25  # that a codec may add to a recording of just the limit's length


def transcribe(service: Service, fields: Fields, file: IO[bytes], task: str) -> Response | Events:
    fields = _without_empty(fields)
    format = _choice(take(fields, "response_format", str, "json"), "response_format", _FORMATS)
    granularities = _granularities(fields, format)
    streams = take({"stream": typed(fields.pop("stream", None))}, "stream", bool, False)
    if streams and format not in ("json", "text"):
        raise Refusal("A stream needs the response_format json or text.", "stream")
    with_words = "word" in granularities or format in SUBTITLES
    running = transcription(service, fields, file, task, word_timestamps=with_words)
    if streams:
        return transcript_events(running)
    with running as segments:
        transcript = segments.finish()
    temperature = float(typed(fields.get("temperature", 0)))
    return transcript_response(transcript, format, task, granularities, temperature)


@contextmanager
def transcription(
    service: Service,
    fields: Fields,
    file: IO[bytes],
    task: str,
    progress: Progress | None = None,
    word_timestamps: bool = False,
) -> Iterator[Transcription]:
    """Yield an upload's segments. `fields` may name a model, a language, a prompt and options."""
    fields = _without_empty(fields)
    name = service.registry.speech_name(take(fields, "model", str, ""))
    language, prompt = (str(take(fields, f, str, "")) or None for f in ("language", "prompt"))
    options = _options(fields, service.limits)
    service.memory.reserve(RECORDING_BYTES)
    try:
        with open_recording(file, "the recording") as recording:
            segments = service.registry.models[name].transcribe_iter(
                _LimitedRecording(recording, service.limits),
                language,
                task,
                prompt=prompt,
                word_timestamps=word_timestamps,
                progress=progress,
                warn=lambda _: None,  # they go to the client, and never to the log
                **options,
            )
            with closing(segments):
                yield segments
    except UnreadableRecording as error:
        raise Refusal(str(error), "file") from None
    service.audio_seconds.labels(name).inc(segments.duration)


def _without_empty(fields: Fields) -> Fields:
    return {name: value for name, value in fields.items() if value != ""}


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
        name: str(value) if name in TEXT_OPTIONS else _json_value(value)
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


class _LimitedRecording(Recording):
    """A recording that is refused beyond the server's limit, whatever length its file states."""

    def __init__(self, recording: Recording, limits: Limits) -> None:
        super().__init__(recording.name)
        self._recording, self._limit = recording, limits.audio_seconds
        self.warnings = recording.warnings
        # Reading a file through is far quicker than to transcribe it up to the limit.
        self.duration = recording.duration or sum(map(len, self.chunks())) / SAMPLE_RATE
        self._check(self.duration)

    def chunks(self, channel: int | None = None) -> Iterator[Floats]:
        count = 0
        for chunk in self._recording.chunks(channel):
            stop_if_cancelled()
            count += len(chunk)
            self._check(count / SAMPLE_RATE)
            yield chunk

    def _check(self, seconds: float) -> None:
        if seconds > self._limit + _PADDING_SECONDS:
            raise Refusal(
                f"The recording is longer than this server's limit of {self._limit:,} "
                "seconds (--max-audio-seconds). Split it up.",
                "file",
                code="audio_too_long",
            )
