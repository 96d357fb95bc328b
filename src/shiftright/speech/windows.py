"""Cuts a recording of any length at its pauses, into windows that the encoder can take.

Whatever holds no voice is shortened first. That fills the windows, each of which costs the same
however little it holds, and it keeps from the model what it would invent text for.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from shiftright.speech.features import SAMPLE_RATE, SAMPLES_PER_POSITION, Floats
from shiftright.speech.voice import BLOCK_SAMPLES, VoiceDetector

Flags = NDArray[np.bool_]

FRAMES_PER_SECOND = SAMPLE_RATE // SAMPLES_PER_POSITION  # also of Whisper's timestamps
MARGIN = FRAMES_PER_SECOND // 2  # that stays beside a voice, where a faint consonant may lie
_VOICE_PROBABILITY = 0.5
_LEAST_PEAK, _MOST_GAIN = 0.25, 100
_PAUSE_WIDTHS = (7, 15, 31)  # in frames: between words, clauses and sentences
_COST_OF_ROOM = 4  # of leaving a whole window empty. A cut in the middle of speech costs 2.


def to_frames(seconds: float) -> int:
    return round(seconds * FRAMES_PER_SECOND)


@dataclass(frozen=True, eq=False)
class Window:
    """Frames of a recording, in order, but not all neighbours there. Slicing counts frames."""

    frames: Floats  # [length, SAMPLES_PER_POSITION]
    places: NDArray[np.int64]  # each frame's number in the recording
    has_voice: Flags

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, which: slice | Flags) -> "Window":
        return Window(self.frames[which], self.places[which], self.has_voice[which])

    def __add__(self, other: "Window") -> "Window":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Window(*map(np.concatenate, pairs))

    @property
    def samples(self) -> Floats:
        """Return the sound for the model, turned up if it is faint."""
        peak = max(self.frames.max(), -self.frames.min(), _LEAST_PEAK / _MOST_GAIN)
        return self.frames.reshape(-1) * np.float32(max(_LEAST_PEAK / peak, 1))

    @property
    def voice_seconds(self) -> float:
        return int(self.has_voice.sum()) / FRAMES_PER_SECOND

    def seconds(self, start: int = 0, end: int | None = None) -> tuple[float, float]:
        """Return where a range of its frames lies in the recording."""
        end = len(self) if end is None else end
        last = int(self.places[end - 1]) + 1 if end else int(self.places[0])
        first = int(self.places[start]) if start < end else last
        return first / FRAMES_PER_SECOND, last / FRAMES_PER_SECOND

    def between(self, start: float, end: float) -> "Window":
        """Return the frames between two times of the recording."""
        seconds = self.places / FRAMES_PER_SECOND
        return self[slice(*np.searchsorted(seconds, [start, end]))]

    def pauses(self, shortest: int) -> list[tuple[int, int]]:
        """Return the start and end of each run without a voice that has so many frames."""
        edges = np.flatnonzero(np.diff(~self.has_voice, prepend=False, append=False)).tolist()
        return [(a, b) for a, b in zip(edges[::2], edges[1::2], strict=True) if b - a >= shortest]

    def trimmed(self) -> "Window":
        """Return the window with only a margin before its first voice and after its last."""
        found = np.flatnonzero(self.has_voice)
        return self[max(found[0] - MARGIN, 0) : found[-1] + 1 + MARGIN] if len(found) else self[:0]

    def extended(self, block: "Window") -> "Window":
        """Append a block, and keep of each pause only its margins, since a voice may follow."""
        whole = self + block
        is_kept = _moving_mean(whole.has_voice, 2 * MARGIN + 1) > 0
        is_kept[-MARGIN:] = True
        return whole if is_kept.all() else whole[is_kept]

    def best_pause(self, first: int, last: int, aim: int) -> int:
        """Return the frame from `first` to `last` in the longest and quietest pause, near `aim`."""
        levels = np.log(self.frames.var(axis=1) + 1e-12)
        low, high = np.percentile(levels, [2, 90])
        loudness = np.clip((levels - low) / max(high - low, 1), 0, 1) + self.has_voice
        costs = np.mean([_moving_mean(loudness, width) for width in _PAUSE_WIDTHS], axis=0)
        choices = np.arange(first, last + 1)
        distances = abs(choices - aim)
        return first + int(np.argmin(costs[choices] + _COST_OF_ROOM * distances / len(self)))


EMPTY = Window(np.zeros((0, SAMPLES_PER_POSITION), np.float32), np.arange(0), np.zeros(0, bool))


def detect_voice(chunks: Iterable[Floats]) -> Iterator[Window]:
    """Yield all frames of a recording as they arrive. Zeros fill up the last block.

    An empty chunk brings out the frames that wait for their block, and then an empty block.
    """
    detector, rest, count = VoiceDetector(), np.zeros(0, np.float32), 0

    def judged(samples: Floats) -> Window:
        frames = samples.reshape(-1, SAMPLES_PER_POSITION)
        chances = detector(np.pad(samples, (0, -len(samples) % BLOCK_SAMPLES)))[: len(frames)]
        return Window(frames, count + np.arange(len(frames)), chances >= _VOICE_PROBABILITY)

    for chunk in chunks:
        rest = np.concatenate([rest, chunk])
        if whole := len(rest) - len(rest) % (BLOCK_SAMPLES if len(chunk) else SAMPLES_PER_POSITION):
            yield (block := judged(rest[:whole]))
            rest, count = rest[whole:], count + len(block)
        if not len(chunk):
            yield EMPTY
    if len(rest):
        yield judged(np.pad(rest, (0, BLOCK_SAMPLES - len(rest))))


def cut_into_windows(blocks: Iterable[Window], longest: int) -> Iterator[Window]:
    """Yield windows of at most `longest` frames. Each frame with a voice is in exactly one.

    An empty one follows each block, so that the caller can stop during hours of silence.
    """
    rest = EMPTY

    def take() -> Window:
        nonlocal rest
        cut = len(rest)
        if cut > longest:
            cut = rest[: longest + MARGIN].best_pause(longest // 2, longest, aim=longest)
        window, rest = rest[:cut].trimmed(), rest[cut:]
        return window + EMPTY  # a copy, since a view would keep its neighbours in memory

    for block in blocks:
        rest = rest.extended(block)
        while len(rest) > longest + 2 * MARGIN:  # so that a pause at the limit is seen whole
            yield take()
        yield EMPTY
    while rest := rest.trimmed():
        yield take()


def _moving_mean(values: np.ndarray, width: int) -> np.ndarray:
    padded = np.pad(values, width // 2, "edge")
    means: np.ndarray = sliding_window_view(padded, width).mean(axis=1)
    return means
