"""Mixes a recording's channels into one, without losing the speech on any of them."""

import numpy as np
from numpy.typing import NDArray

_SILENT = 1e-3  # of the loudest channel's energy
_INVERTED = -0.5  # a correlation


def mix(channels: NDArray[np.float32]) -> NDArray[np.float32]:
    """From [samples, channels]. For ordinary stereo it is the mean."""
    if channels.shape[1] == 1:
        return channels[:, 0]
    # einsum, since a matrix product would wake BLAS's threads beside the engine's.
    energies = np.einsum("sc,sc->c", channels, channels, dtype=np.float64)
    is_live = energies >= _SILENT * energies.max()
    # A miswired microphone inverts one channel, and the mean of the two is then silence.
    first = int(is_live.argmax())
    products = np.einsum("sc,s->c", channels, channels[:, first], dtype=np.float64)
    signs = np.where(products < _INVERTED * np.sqrt(energies * energies[first]), -1, 1)
    # Silent channels do not count, or one speaker among eight inputs would be faint.
    weights = (signs / is_live.sum()).astype(np.float32)
    mixed: NDArray[np.float32] = np.einsum("sc,c->s", channels, weights)
    return mixed
