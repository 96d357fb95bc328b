"""Opens what callers give as a recording: a file, a pipe, samples or chunks of them."""

import io
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from typing import IO, Any, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shiftright.errors import ShiftrightError, require_extra
from shiftright.speech.features import SAMPLE_RATE, Floats
from shiftright.speech.recording import Recording, UnreadableRecording
from shiftright.speech.stalls import mark_stalls

_CHUNK_SAMPLES = 8 * SAMPLE_RATE
_LOUDEST = 16.0  # lossy codecs and filters overshoot 1, but not by this much
_MOST_CHANNELS = 64
_HEAD_BYTES = 12
_NAMELESS = "the recording"
# These can be read as they arrive: WAV, FLAC, Ogg, MP3, AAC, WebM and MPEG's transport stream.
_STREAMS = re.compile(rb"RIFF....WAVE|fLaC|OggS|ID3|\xff[\xe0-\xff]|\x1aE\xdf\xa3|G@", re.DOTALL)
_NOT_RAW = re.compile(rb"RIFF|FORM|fLaC|OggS|ID3|\x1aE\xdf\xa3|....ftyp", re.DOTALL)

File: TypeAlias = str | os.PathLike[str] | IO[bytes]
Audio: TypeAlias = File | bytes | ArrayLike | Iterator[ArrayLike | bytes] | Recording


@contextmanager
def open_recording(
    audio: Audio, name: str | None = None, by_channel: bool = False
) -> Iterator[Recording]:
    """Open a recording for a block. A caller's own file stays open. `name` is for messages."""
    if isinstance(audio, bytes | bytearray):
        audio = io.BytesIO(audio)
    if isinstance(audio, Recording):
        yield audio
    elif isinstance(audio, str | os.PathLike) or hasattr(audio, "read"):
        file = cast(File, audio)
        with ExitStack() as resources:
            yield _open_file(file, name or _name_of(file), by_channel, resources)
    elif isinstance(audio, Iterator):
        if by_channel:
            raise ShiftrightError("Chunks of samples have one channel. Leave out channels.")
        yield _Chunks(audio, name or _NAMELESS)
    else:
        yield _Samples(_checked(audio, by_channel), name or _NAMELESS)


@contextmanager
def open_raw_samples(file: File, name: str | None = None) -> Iterator[Recording]:
    """Open a pipe or file of 16-bit samples at 16 kHz, with no header."""
    name = name or _name_of(file)
    with ExitStack() as resources:
        opened, head = _read_head(file, name, resources)
        if _NOT_RAW.match(head):
            raise UnreadableRecording(
                f"{name} is a sound file, not raw samples. Convert it as it comes, with "
                "ffmpeg -i SOURCE -f s16le -ac 1 -ar 16000 -"
            )
        yield _RawSamples(chain([head], iter(partial(opened.read, 1 << 16), b"")), name)


def _name_of(file: File) -> str:
    name = os.fspath(file) if isinstance(file, str | os.PathLike) else getattr(file, "name", None)
    return name if isinstance(name, str) else _NAMELESS


def _open_file(file: File, name: str, must_seek: bool, resources: ExitStack) -> Recording:
    require_extra("Reading a recording", "speech", "av")
    from shiftright.speech.sound_track import SoundTrack

    file, head = _read_head(file, name, resources)
    is_pipe = not (hasattr(file, "seekable") and file.seekable() and file.tell() == len(head))
    if is_pipe and (must_seek or not _STREAMS.match(head)):  # an M4A's index comes last
        with _naming(name):
            copy = resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            copy.write(head)
            shutil.copyfileobj(file, copy)
        file, is_pipe = copy, False
    return SoundTrack(file, head, name, is_pipe)


def _read_head(file: File, name: str, resources: ExitStack) -> tuple[IO[bytes], bytes]:
    with _naming(name):
        # FFmpeg is never given a path, which it could take for an address or a pattern.
        if isinstance(file, str | os.PathLike):
            file = resources.enter_context(open(file, "rb", buffering=0))  # noqa: SIM115
        if not isinstance(head := file.read(0), bytes):
            raise ShiftrightError('A recording is not text. Open its file with the mode "rb".')
        while len(head) < _HEAD_BYTES and (more := file.read(_HEAD_BYTES - len(head))):
            head += more
        return file, head


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        advice = "Download it first." if name.startswith(("http:", "https:")) else "Check the path."
        raise UnreadableRecording(f"There is no file {name}. {advice}") from None
    except OSError as error:
        raise UnreadableRecording(f"Cannot read {name}: {error.strerror or error}.") from None


class _Samples(Recording):
    def __init__(self, samples: NDArray[Any], name: str) -> None:
        super().__init__(name)
        self._samples, self.channels = samples, samples.shape[1]
        self.duration = len(samples) / SAMPLE_RATE

    def chunks(self, channel: int | None = None) -> Iterator[Floats]:
        samples = self._samples[:, (channel or 1) - 1]
        scale = np.float32(1 if samples.dtype.kind == "f" else 1 / 32768)
        for start in range(0, len(samples), _CHUNK_SAMPLES):
            yield samples[start : start + _CHUNK_SAMPLES].astype(np.float32) * scale


class _Chunks(Recording):
    """Arrays of samples, or bytes that hold 16-bit ones and may end within one."""

    def __init__(self, chunks: Iterator[Any], name: str) -> None:
        super().__init__(name)
        self._chunks = chunks

    def chunks(self, channel: int | None = None) -> Iterator[Floats]:
        rest = b""
        for chunk in self._chunks:
            if isinstance(chunk, bytes | bytearray):
                data = rest + chunk
                chunk = np.frombuffer(data, "<i2", len(data) // 2)
                rest = data[chunk.nbytes :]
            yield from _Samples(_checked(chunk, by_channel=False), self.name).chunks()


class _RawSamples(_Chunks):
    """The command's live input. A thread reads it, which a caller's own iterator may not allow."""

    def chunks(self, channel: int | None = None) -> Iterator[Floats]:
        return mark_stalls(super().chunks())


def _checked(audio: object, by_channel: bool) -> NDArray[Any]:
    """Return the samples as [samples, channels]."""
    expected = "a path, a binary file, or an array of 16 kHz samples"
    try:
        samples = np.asarray(audio)
    except (TypeError, ValueError, RuntimeError) as error:
        raise ShiftrightError(f"A recording is {expected}. This one is not: {error}") from None
    if samples.ndim == 0 or samples.dtype.kind not in "fiu":
        raise ShiftrightError(f"A recording is {expected}, not this {type(audio).__name__}.")
    if by_channel and samples.ndim == 2 and 0 < min(samples.shape) <= _MOST_CHANNELS:
        samples = samples if len(samples) > samples.shape[1] else samples.T
    elif sum(size > 1 for size in samples.shape) > 1:  # channels or a batch: there is no telling
        raise ShiftrightError(
            f"The samples have the shape {samples.shape}, but must be one channel of one "
            f"recording. To mix channels, give samples.mean(axis={np.argmin(samples.shape)}). To "
            "transcribe each, give channels=True."
        )
    else:
        samples = samples.reshape(-1, 1)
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
