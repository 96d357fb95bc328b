"""From samples to the log-mel spectrogram that the encoder reads."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Floats = NDArray[np.float32]

SAMPLE_RATE = 16_000
_HOP, _FRAME = 160, 400  # in samples: a frame of 25 ms every 10 ms
SAMPLES_PER_POSITION = 2 * _HOP  # the second convolution has a stride of 2
_SILENCE = 1e-10
_DYNAMIC_RANGE = 8  # in powers of ten
_FRAMES_AT_ONCE = 250  # these stay in the processor's cache


def log_mel(samples: Floats, positions: int, mel_bins: int) -> Floats:
    """Return the spectrogram of the samples, padded with silence: [2 * positions, mel_bins]."""
    filled = np.pad(samples, (0, positions * SAMPLES_PER_POSITION - len(samples)))
    frames = sliding_window_view(np.pad(filled, _FRAME // 2, "reflect"), _FRAME)[::_HOP][:-1]
    hann = np.hanning(_FRAME + 1)[:-1].astype(np.float32)
    bins, weights, starts = _mel_filters(mel_bins)
    mel = np.zeros((len(frames), mel_bins), np.float32)
    for first in range(0, min(len(samples) + _FRAME, len(filled)) // _HOP, _FRAMES_AT_ONCE):
        part = slice(first, first + _FRAMES_AT_ONCE)
        spectrum = np.fft.rfft(frames[part] * hann)  # [frames, frequencies]
        power = spectrum.real**2 + spectrum.imag**2
        # Not a matrix product, whose library would keep its threads spinning beside ours.
        mel[part] = np.add.reduceat(power[:, bins] * weights, starts, axis=1)
    levels = np.log10(np.maximum(mel, _SILENCE))
    scaled: Floats = (np.maximum(levels, levels.max() - _DYNAMIC_RANGE) + 4) / 4
    return scaled


@cache
def _mel_filters(count: int) -> tuple[NDArray[np.intp], Floats, NDArray[np.intp]]:
    """Return the filters' frequency bins and weights, one after another, and where each starts.

    They are triangles of equal area on Slaney's scale: linear up to 1 kHz and then logarithmic.
    """
    growth = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2 / 1000) / growth, count + 2)
    corners = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(growth * (mels - 15)))[:, None]
    low, peak, high = corners[:-2], corners[1:-1], corners[2:]
    hertz = np.fft.rfftfreq(_FRAME, 1 / SAMPLE_RATE)
    slopes = np.minimum((hertz - low) / (peak - low), (high - hertz) / (high - peak))
    weights = np.maximum(slopes, 0) * 2 / (high - low)  # [count, frequencies]
    # A triangle that falls between two bins keeps one, of weight 0.
    triangle, bins = np.nonzero((weights > 0) | (slopes == slopes.max(axis=1, keepdims=True)))
    starts = np.searchsorted(triangle, np.arange(count))
    return bins, weights[triangle, bins].astype(np.float32), starts
