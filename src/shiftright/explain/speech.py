"""The trace of one window of a recording, whose source is time instead of tokens."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np

from shiftright.checkpoint.checkpoint import Checkpoint
from shiftright.errors import ShiftrightError
from shiftright.explain.explanation import Explanation
from shiftright.explain.labels import Token
from shiftright.explain.tracer import Tracer, WatchedDecode
from shiftright.explain.watch import Watcher
from shiftright.families.speech import SECONDS_PER_POSITION
from shiftright.inputs.kinds import number
from shiftright.inputs.languages import is_same_language
from shiftright.speech.audio import Audio, open_recording
from shiftright.speech.features import SAMPLE_RATE, SAMPLES_PER_POSITION, Floats
from shiftright.speech.recognizer import Recognizer
from shiftright.speech.recording import Recording

_MOST_COLUMNS = 60
_COLUMN_POSITIONS = (5, 10, 25)  # a tenth, a fifth or half of a second


def explain_speech(
    checkpoint: Checkpoint,
    new_recognizer: Callable[..., Recognizer],
    audio: Audio,
    language: str | None,
    target: str | None,
    /,
    *,
    start: float = 0,
    layers: Iterable[int] | int | None = None,
    heads: Iterable[int] | int | None = None,
    **given: Any,
) -> Explanation:
    """Trace the window that begins `start` seconds into the recording."""
    if given.pop("target_text", None) is not None or given.pop("compare", False):
        raise ShiftrightError("A speech model's trace has no true target and no comparison.")
    if target is not None:
        if not is_same_language(target, "en"):
            raise ShiftrightError(f"This model translates speech to English, not to {target}.")
        given["task"] = "translate"
    recognizer = new_recognizer(**given)
    start = number("of 0 or more", lambda x: 0 <= x < 1e9).check("start", start)
    tracer = Tracer(checkpoint, recognizer.backend, recognizer.request, layers, heads)
    with open_recording(audio) as recording:
        samples = _window(
            recording, round(start * SAMPLE_RATE), recognizer.window_frames * SAMPLES_PER_POSITION
        )
    if not len(samples):
        raise ShiftrightError(f"{recording.name} has no sound from {start:g} s on.")

    watcher = Watcher(tracer.request)
    watched = replace(recognizer, request=watcher.request)
    job = watched.job(watched.frames(samples), watched.language(language), watch=watcher.watch)
    spoken = ceil(len(samples) / SAMPLES_PER_POSITION)
    step = next((n for n in _COLUMN_POSITIONS if spoken <= n * _MOST_COLUMNS), 50)
    columns = list(range(0, spoken, step))  # the first position of each
    source = [Token(at, f"{start + at * SECONDS_PER_POSITION:.1f}s") for at in columns]
    if spoken < len(job.source):
        columns.append(spoken)
        source.append(Token(spoken, "padding"))
    tracer.check_size(job, len(source))
    recognizer.request.run([job])
    prompt = [*job.prompt, *recognizer.instructions(job.info.language, timestamps=True)]
    name = recording.name.replace("\\", "/").rpartition("/")[2]  # pages get shared: no paths
    described = f"{name}, from {start:g} s to {start + len(samples) / SAMPLE_RATE:.1f} s"
    decode = WatchedDecode(
        watcher, described, job.source, source, prompt, recognizer.result(job), columns
    )
    (trace,) = tracer.traces([decode])
    return Explanation.of(replace(trace, alignment_heads=recognizer.tokens.alignment_heads))


def _window(recording: Recording, first: int, count: int) -> Floats:
    parts = [np.zeros(0, np.float32)]
    for chunk in recording.chunks():
        if first < len(chunk):
            parts.append(chunk[max(first, 0) : first + count])
        first -= len(chunk)
        if first + count <= 0:
            break
    return np.concatenate(parts)
