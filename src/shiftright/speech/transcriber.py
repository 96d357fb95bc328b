"""From a recording of any length to its transcript."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace

from shiftright.errors import ShiftrightError, ShiftrightWarning
from shiftright.inputs import kinds
from shiftright.speech.audio import SAMPLE_RATE, Audio, Recording, Samples, open_recording
from shiftright.speech.decoding import WindowDecoder
from shiftright.speech.passage_warnings import PassageWarning, find_warnings, to_messages
from shiftright.speech.recognizer import Recognizer
from shiftright.speech.segments import to_segments
from shiftright.speech.sound import FRAME_SAMPLES, to_frames
from shiftright.speech.transcript import Segment, Transcript
from shiftright.speech.windows import cut_into_windows
from shiftright.speech.word_bounds import ENDS_UNSPACED

Progress = Callable[[float, float | None], None]  # seconds done, and their total if it is known

_CALLBACK = kinds.Kind("a function or None", lambda value: value is None or callable(value))


def transcribe(
    recognizer: Recognizer,
    audio: Audio,
    language: str | None = None,
    word_timestamps: bool = False,
    progress: Progress | None = None,
    warn: Callable[[str], None] | None = None,
) -> Transcript:
    language = recognizer.language(language)
    if option := recognizer.request.options.steering_option:
        raise ShiftrightError(
            f"{option} describes one whole output, but a recording is decoded in parts. Leave it "
            "out. For names and terms, give a prompt."
        )
    kinds.SWITCH.check("word_timestamps", word_timestamps)
    _CALLBACK.check("progress", progress)
    _CALLBACK.check("warn", warn)
    segments: list[Segment] = []
    found: list[PassageWarning] = []
    with open_recording(audio) as recording:
        reader = _Reader(recording, progress or (lambda done, total: None))
        windows = cut_into_windows(reader.chunks(), recognizer.window_samples // FRAME_SAMPLES)
        with closing(WindowDecoder(recognizer, language).run(windows)) as results:
            for window, passages in results:
                segments += to_segments(recognizer, passages, word_timestamps)
                found += find_warnings(passages)
                reader.report(window.seconds(0, len(window))[1])
        reader.finish()
    duration = reader.seconds
    messages = (*recording.warnings, *to_messages(found, recording.name))
    for message in messages:
        if warn:
            warn(message)
        else:
            warnings.warn(message, ShiftrightWarning, stacklevel=3)
    whole = tuple(_ending_by(duration, segment) for segment in segments)
    return Transcript(_text(whole), language or _main_language(whole), whole, duration, messages)


@dataclass
class _Reader:
    recording: Recording
    progress: Progress
    _samples: int = 0
    _done: float = 0.0

    @property
    def seconds(self) -> float:
        return self._samples / SAMPLE_RATE

    def chunks(self) -> Iterator[Samples]:
        for chunk in self.recording.chunks():
            self._samples += len(chunk)
            self.report(self._done)  # so that a caller can stop it during hours of silence
            yield chunk

    def report(self, done: float) -> None:
        self._done, total = min(done, self.seconds), self.recording.duration
        self.progress(self._done, None if total is None else max(total, self._done))

    def finish(self) -> None:
        done = max(self.seconds, self._done)
        self.progress(done, done)


def _ending_by(duration: float, segment: Segment) -> Segment:
    """The last frame was filled up."""
    if segment.end <= duration:
        return segment
    words = tuple(
        replace(w, start=min(w.start, duration), end=min(w.end, duration)) for w in segment.words
    )
    return replace(segment, start=min(segment.start, duration), end=duration, words=words)


def _text(segments: Iterable[Segment]) -> str:
    pieces = (s.text if ENDS_UNSPACED.search(s.text) else f"{s.text} " for s in segments)
    return "".join(pieces).rstrip()


def _main_language(segments: Iterable[Segment]) -> str | None:
    seconds: Counter[str | None] = Counter()
    for segment in segments:
        seconds[segment.language] += to_frames(segment.end - segment.start)
    return seconds.most_common(1)[0][0] if seconds else None
