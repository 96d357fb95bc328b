"""Cuts a recording of any length at its pauses, into windows that the encoder can take.

Long silences are shortened first. That fills the windows, each of which costs the same however
little it holds, and it keeps from the model what it would invent text for.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from shiftright.speech import sound
from shiftright.speech.features import Floats
from shiftright.speech.sound import FRAME_SAMPLES, FRAMES_PER_SECOND, Flags, to_frames

MARGIN = to_frames(0.5)  # of silence that stays beside sound, where a faint consonant may lie
_LONGEST_WHOLE_PAUSE = to_frames(2)
_CONTEXT = sound.CONTEXT_FRAMES + _LONGEST_WHOLE_PAUSE
_BLOCK = to_frames(30)  # measured at a time
_PAUSE_WIDTHS = (7, 15, 31)  # in frames: between words, clauses and sentences
_LEAST_PEAK, _MOST_GAIN = 0.25, 100
_DEEPEST_PAUSE_DB = 40  # below the speech; a quieter one is no better
_COST_OF_ROOM = 1.0  # of leaving a whole window empty, as `best_pause` counts


@dataclass(frozen=True, eq=False)
class Window:
    """Frames of a recording, in order, but not all neighbours there. Slicing counts frames."""

    frames: Floats  # [length, FRAME_SAMPLES]
    places: NDArray[np.int64]  # each frame's number in the recording
    levels: Floats  # in dB
    has_sound: Flags

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, which: slice | Flags) -> "Window":
        return Window(*(values[which] for values in self._arrays))

    def __add__(self, other: "Window") -> "Window":
        return Window(*map(np.concatenate, zip(self._arrays, other._arrays, strict=True)))

    def copy(self) -> "Window":
        return Window(*(values.copy() for values in self._arrays))

    @property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        return self.frames, self.places, self.levels, self.has_sound

    @property
    def samples(self) -> Floats:
        """For the model, which hears a faint window worse. So that is turned up."""
        peak = max(self.frames.max(), -self.frames.min(), _LEAST_PEAK / _MOST_GAIN)
        return self.frames.reshape(-1) * np.float32(max(_LEAST_PEAK / peak, 1))

    def seconds(self, start: int, end: int) -> tuple[float, float]:
        """Where a range of its frames lies in the recording."""
        last = int(self.places[end - 1]) + 1 if end else int(self.places[0])
        first = int(self.places[start]) if start < end else last
        return first / FRAMES_PER_SECOND, last / FRAMES_PER_SECOND

    def trimmed(self, margin: int = MARGIN) -> "Window":
        """Without the silence at its ends. Empty if it has no sound."""
        found = np.flatnonzero(self.has_sound)
        return self[max(found[0] - margin, 0) : found[-1] + 1 + margin] if len(found) else self[:0]

    def best_pause(self, first: int, last: int, aim: int, cost_per_frame: float) -> int:
        """The frame from `first` to `last` in the longest and quietest pause, near `aim`.

        A cut costs 1 more in the middle of speech than in a long pause.
        """
        low, high = np.percentile(self.levels, [2, 90])
        depth = np.clip(high - low, 1, _DEEPEST_PAUSE_DB)  # noise makes the pauses shallow
        levels = np.maximum((self.levels - high) / depth, -1).astype(np.float32)
        loudness = np.mean([sound.moving_mean(levels, width) for width in _PAUSE_WIDTHS], axis=0)
        choices = np.arange(first, last + 1)
        return int(choices[np.argmin(loudness[choices] + cost_per_frame * abs(choices - aim))])

    def halves(self) -> tuple["Window", "Window"]:
        length = len(self)
        cut = self.best_pause(length // 4, 3 * length // 4, length // 2, 0.25 / length)
        return self[:cut], self[cut:]


def cut_into_windows(chunks: Iterable[Floats], longest: int) -> Iterator[Window]:
    """Windows of at most `longest` frames. Each frame with sound is in exactly one."""
    rest = None
    for block in chain(_without_long_silences(chunks), [None]):
        is_last = block is None
        if block:
            rest = rest + block if rest else block
        elif rest and is_last:
            rest = rest.trimmed()
        # Until the end, it reads on a little, so that a pause at the limit is seen whole.
        while rest and len(rest) > (0 if is_last else longest + MARGIN):
            cut, near = len(rest), rest[: longest + MARGIN + 1]
            if cut > longest:
                cut = near.best_pause(longest // 2, longest, longest, _COST_OF_ROOM / longest)
            if window := rest[:cut].trimmed():
                yield window.copy()  # a view would keep the blocks on both sides in memory
            rest = rest[cut:]


def _without_long_silences(chunks: Iterable[Floats]) -> Iterator[Window]:
    first = -_CONTEXT
    for frames in _overlapping_blocks(chunks):
        block = Window(frames, first + np.arange(len(frames)), *sound.measure(frames))
        # Widening the sound closes the short pauses. Narrowing it again leaves the margins.
        reach = _LONGEST_WHOLE_PAUSE // 2
        widened = sound.moving(np.maximum, block.has_sound, 2 * reach + 1)
        is_kept = sound.moving(np.minimum, widened, 2 * (reach - MARGIN) + 1)
        is_kept[:_CONTEXT] = is_kept[-_CONTEXT:] = False
        yield block[is_kept]
        first += _BLOCK


def _overlapping_blocks(chunks: Iterable[Floats]) -> Iterator[Floats]:
    """Each block's frames with _CONTEXT more on either side, which are zeros at the ends."""
    buffer = np.zeros((_BLOCK + 2 * _CONTEXT) * FRAME_SAMPLES, np.float32)
    context = filled = _CONTEXT * FRAME_SAMPLES
    for chunk in chunks:
        while len(chunk):
            taken, chunk = chunk[: len(buffer) - filled], chunk[len(buffer) - filled :]
            buffer[filled : filled + len(taken)] = taken
            filled += len(taken)
            if filled == len(buffer):
                yield buffer.reshape(-1, FRAME_SAMPLES)
                filled = 2 * context
                buffer[:filled] = buffer[-filled:]
    if filled > context:
        padding = np.zeros(-filled % FRAME_SAMPLES + context, np.float32)
        yield np.concatenate([buffer[:filled], padding]).reshape(-1, FRAME_SAMPLES)
