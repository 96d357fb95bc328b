"""Notices when a live source stops sending."""

from collections.abc import Generator, Iterable
from contextlib import closing
from time import monotonic

import numpy as np

from shiftright.speech.features import SAMPLE_RATE, Floats
from shiftright.speech.read_ahead import ReadAhead

_PATIENCE = 2.0  # seconds by which sound may be late
_LONGEST_BURST = 10.0  # seconds of sound that a broadcast may send at once
_POLL_SECONDS = 0.1


def mark_stalls(chunks: Iterable[Floats]) -> Generator[Floats, None, None]:
    """Yield the chunks, and empty ones while their source stalls.

    It stalls only once a player would have run out of its sound, so it may send in bursts.
    """
    runs_out = monotonic()
    with closing(ReadAhead(chunks)) as reader:
        while not reader.is_at_end:
            chunk, now = reader.take(_POLL_SECONDS), monotonic()
            if chunk is not None:
                runs_out = min(max(runs_out, now) + len(chunk) / SAMPLE_RATE, now + _LONGEST_BURST)
                yield chunk
            elif now > runs_out + _PATIENCE and not reader.is_at_end:
                yield np.zeros(0, np.float32)
