"""A recording, from a file or from samples, as the 16 kHz mono that the model hears."""

import io
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import IO, Any, Self, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shiftright.errors import ShiftrightError, require_extra
from shiftright.speech.containers import UnreadableRecording

SAMPLE_RATE = 16_000
_CHUNK_SAMPLES = 10 * SAMPLE_RATE
_LOUDEST = 16.0  # lossy codecs and filters overshoot 1, but not by this much

Samples: TypeAlias = NDArray[np.float32]


@dataclass
class Recording:
    name: str  # for messages
    duration: float | None  # in seconds, as the file states it
    chunks: Callable[[], Iterator[Samples]]  # each call starts at the beginning
    warnings: list[str] = field(default_factory=list)  # complete once the chunks are all read
    _resources: ExitStack = field(default_factory=ExitStack, repr=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()


Audio: TypeAlias = str | os.PathLike[str] | IO[bytes] | bytes | ArrayLike | Recording


def open_recording(audio: Audio, name: str | None = None) -> Recording:
    """A caller's file or Recording stays open. Messages call the recording `name`."""
    if isinstance(audio, Recording):
        return Recording(name or audio.name, audio.duration, audio.chunks, audio.warnings)
    if isinstance(audio, bytes | bytearray):
        audio = io.BytesIO(audio)
    if isinstance(audio, str | os.PathLike):
        return _open_file(audio, name or os.fspath(audio))
    if hasattr(audio, "read"):
        own_name = getattr(audio, "name", None)
        name = name or (own_name if isinstance(own_name, str) else "the recording")
        return _open_file(cast(IO[bytes], audio), name)
    samples = _checked(audio)
    return Recording(name or "the recording", len(samples) / SAMPLE_RATE, lambda: _split(samples))


def _open_file(source: str | os.PathLike[str] | IO[bytes], name: str) -> Recording:
    require_extra("Reading a recording", "speech", "av")
    from shiftright.speech.sound_track import SoundTrack

    with ExitStack() as resources:
        try:
            # FFmpeg is never given a path, which it could take for an address or a pattern.
            if isinstance(source, str | os.PathLike):
                source = resources.enter_context(open(source, "rb"))
            track = SoundTrack(_seekable(source, resources), name, SAMPLE_RATE)
        except FileNotFoundError:
            is_address = name.startswith(("http:", "https:"))
            advice = "Download it first." if is_address else "Check the path."
            raise UnreadableRecording(f"There is no file {name}. {advice}") from None
        except OSError as error:
            raise UnreadableRecording(f"Cannot read {name}: {error.strerror or error}.") from None
        return Recording(name, track.duration, track.chunks, track.warnings, resources.pop_all())


def _seekable(file: IO[bytes], resources: ExitStack) -> IO[bytes]:
    """A pipe goes to a nameless file first, since an M4A's index comes after its sound."""
    if not isinstance(file.read(0), bytes):
        raise ShiftrightError('A recording is not text. Open its file with the mode "rb".')
    if hasattr(file, "seekable") and file.seekable() and file.tell() == 0:
        return file
    copy = resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(file, copy)
    return copy


def _checked(audio: object) -> NDArray[Any]:
    expected = "a path, a binary file, or an array of 16 kHz samples"
    try:
        samples = np.asarray(audio)
    except (TypeError, ValueError, RuntimeError) as error:
        raise ShiftrightError(f"A recording is {expected}. This one is not: {error}") from None
    if samples.ndim == 0 or samples.dtype.kind not in "fiu":
        raise ShiftrightError(f"A recording is {expected}, not this {type(audio).__name__}.")
    if sum(size > 1 for size in samples.shape) > 1:  # channels or a batch: there is no telling
        raise ShiftrightError(
            f"The samples have the shape {samples.shape}, but must be one channel of one "
            f"recording. To mix channels, give samples.mean(axis={np.argmin(samples.shape)})."
        )
    samples = samples.reshape(-1)
    if samples.dtype.kind == "i" and samples.itemsize == 2:
        return samples
    if samples.dtype.kind != "f":
        raise ShiftrightError(
            f"The samples are {samples.dtype}. Give floats from -1 to 1, or int16."
        )
    peak = float(np.maximum(samples.max(initial=0), -samples.min(initial=0)))
    if not np.isfinite(peak):
        raise ShiftrightError("The samples hold NaN or infinity. Give floats from -1 to 1.")
    if peak > _LOUDEST:
        raise ShiftrightError(
            f"The samples reach {peak:g}, but floats must lie from -1 to 1. "
            "If they were 16-bit integers, divide them by 32768."
        )
    return samples


def _split(samples: NDArray[Any]) -> Iterator[Samples]:
    scale = np.float32(1 if samples.dtype.kind == "f" else 1 / 32768)
    for start in range(0, len(samples), _CHUNK_SAMPLES):
        yield samples[start : start + _CHUNK_SAMPLES].astype(np.float32) * scale
