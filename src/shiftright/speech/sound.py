"""Tells sound from silence, and a voice from other sound, without a model.

Silence is whatever holds steady, at any loudness: zeros, hiss or hum. Speech never does, so a
quiet speaker in a loud recording counts as much as a loud one.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from shiftright.speech.features import SAMPLES_PER_POSITION, Floats

Flags = NDArray[np.bool_]

FRAME_SAMPLES = SAMPLES_PER_POSITION  # 20 ms, which is also the step of Whisper's timestamps
FRAMES_PER_SECOND = 50

_BAND_EDGES = np.array([150, 500, 900, 1400, 2100, 3000, 4200, 7000]) // 50  # Hz, as FFT bins
_SMOOTHED_FRAMES = 5
_STEADY_FRAMES = 127  # speech falls back to its background more often than this
CONTEXT_FRAMES = _STEADY_FRAMES + _SMOOTHED_FRAMES  # on either side, that `measure` looks at
# The level of steady noise wavers too, and the more so the fewer bins a band has.
_LEAST_RISE_DB = 1.5 + 17 / np.sqrt(np.diff(_BAND_EDGES))
_INAUDIBLE = 1e-6  # a band's power, about that of the rounding in 16-bit samples
_TAPER = np.hanning(FRAME_SAMPLES).astype(np.float32)

_PITCH_PERIODS = slice(32, 256)  # in samples: from 500 Hz down to 62 Hz
_LEAST_PERIODICITY = 0.5


def to_frames(seconds: float) -> int:
    return round(seconds * FRAMES_PER_SECOND)


def measure(frames: Floats) -> tuple[Floats, Flags]:
    """For [frames, FRAME_SAMPLES]: each one's level in dB, and whether it has sound."""
    spectrum = np.fft.rfft(frames * _TAPER)[:, : _BAND_EDGES[-1]]
    power = np.add.reduceat(spectrum.real**2 + spectrum.imag**2, _BAND_EDGES[:-1], axis=1)
    levels = 10 * np.log10(moving_mean(power, _SMOOTHED_FRAMES) + _INAUDIBLE)
    # The highest level that a band keeps up for long. It follows a step, but not a syllable.
    steady = moving(np.maximum, moving(np.minimum, levels, _STEADY_FRAMES), _STEADY_FRAMES)
    return levels.mean(axis=1), (levels - steady > _LEAST_RISE_DB).any(axis=1)


def voiced(frames: Floats) -> Flags:
    """Which frames have a pitch, as vowels and music do, and breath, clicks and wind do not."""
    pairs = np.hstack([frames, np.roll(frames, -1, axis=0)])  # two periods of the deepest voice
    taper = np.hanning(pairs.shape[1]).astype(np.float32)
    spectrum = np.abs(np.fft.rfft(pairs * taper, 1024))
    spectrum[:, :5] = spectrum[:, 256:] = 0  # rumble, and hiss above 4 kHz
    # Without its envelope, a spectrum is periodic only if it has harmonics.
    envelope = moving_mean(spectrum.T, 33).T
    correlation = np.fft.irfft((spectrum / np.sqrt(envelope + 1e-9)) ** 2)
    of_taper = np.fft.irfft(np.abs(np.fft.rfft(taper, 1024)) ** 2)
    peaks = (correlation[:, _PITCH_PERIODS] * (of_taper[0] / of_taper[_PITCH_PERIODS])).max(axis=1)
    is_periodic = peaks > _LEAST_PERIODICITY * correlation[:, 0]
    return moving(np.maximum, moving(np.minimum, is_periodic, 3), 3)  # one or two are chance


def moving(pick: Callable[..., np.ndarray], values: np.ndarray, width: int) -> np.ndarray:
    """np.minimum or np.maximum of the `width` rows around each row. `width` is odd."""
    values, covered = _extended(values, width), 1
    while covered < width:
        step = min(covered, width - covered)
        values, covered = pick(values[:-step], values[step:]), covered + step
    return values


def moving_mean(values: Floats, width: int) -> Floats:
    extended, total = _extended(values, width), np.zeros_like(values)
    for shift in range(width):  # a running sum would lose a quiet frame after loud ones
        total += extended[shift : shift + len(values)]
    return total / np.float32(width)


def _extended(values: np.ndarray, width: int) -> np.ndarray:
    half = width // 2
    return np.concatenate([values[:1].repeat(half, 0), values, values[-1:].repeat(half, 0)])


def runs(flags: Flags) -> list[tuple[int, int]]:
    """The start and end of each run of True."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
