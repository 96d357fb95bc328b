"""From a recording of any length to its transcript."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace

from shiftright.errors import ShiftrightError, ShiftrightWarning
from shiftright.inputs import kinds
from shiftright.speech.audio import SAMPLE_RATE, Audio, Recording, Samples, open_recording
from shiftright.speech.checks import Fault, has_voice
from shiftright.speech.decoding import Listener
from shiftright.speech.passages import Passage
from shiftright.speech.recognizer import Recognizer
from shiftright.speech.segments import to_segments
from shiftright.speech.sound import FRAME_SAMPLES, to_frames
from shiftright.speech.transcript import Segment, Transcript
from shiftright.speech.windows import cut_into_windows
from shiftright.speech.words import ENDS_UNSPACED, can_time_words

Progress = Callable[[float, float | None], None]  # seconds done, and their total if it is known

_CALLBACK = kinds.Kind("a function or None", lambda value: value is None or callable(value))
_WORTH_A_WARNING = to_frames(0.4)  # of a voice or music that got no text
_NO_WORDS = "there is sound, but no words were made out"
_ONE_WARNING = 1.5  # seconds; equal faults that are closer than this share a warning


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
    if word_timestamps and not can_time_words(recognizer):
        raise ShiftrightError(
            'Words can be timed only on the CPU. Load the model with device="cpu" (--device cpu).'
        )
    _CALLBACK.check("progress", progress)
    _CALLBACK.check("warn", warn)
    segments: list[Segment] = []
    doubts: list[_Doubt] = []
    with open_recording(audio) as recording:
        reader = _Reader(recording, progress or (lambda done, total: None))
        windows = cut_into_windows(reader.chunks(), recognizer.window_samples // FRAME_SAMPLES)
        with closing(Listener(recognizer, language).run(windows)) as results:
            for window, passages in results:
                segments += to_segments(recognizer, passages, word_timestamps)
                doubts += _doubts(passages)
                reader.report(window.seconds(0, len(window))[1])
        reader.finish()
    duration = reader.seconds
    messages = (*recording.warnings, *_messages(doubts, recording.name))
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


@dataclass
class _Doubt:
    start: float
    end: float
    reason: str


def _doubts(passages: Iterable[Passage]) -> Iterator[_Doubt]:
    for one in passages:
        if one.span and one.fault not in (None, Fault.SLOW):
            yield _Doubt(*one.seconds, f"the text {one.fault}")
        elif not one.span and has_voice(one.window, _WORTH_A_WARNING):
            yield _Doubt(*one.seconds, _NO_WORDS)


def _messages(doubts: Iterable[_Doubt], name: str) -> list[str]:
    merged: list[_Doubt] = []
    for doubt in doubts:
        last = merged[-1] if merged else None
        if last and last.reason == doubt.reason and doubt.start - last.end < _ONE_WARNING:
            last.end = doubt.end
        else:
            merged.append(doubt)
    return [
        f"From {_clock(d.start)} to {_clock(d.end + 0.99)} in {name}, {d.reason}." for d in merged
    ]


def _clock(time: float) -> str:
    minutes, seconds = divmod(int(time), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"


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
