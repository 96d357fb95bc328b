"""Decodes a file's sound track with PyAV, a few seconds at a time."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, groupby
from typing import IO

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from shiftright.errors import ShiftrightError
from shiftright.speech.channels import mix

# Containers that hold their own sound. Playlists, concat lists and manifests are not among them.
_CONTAINERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dss,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,mxf,"
    "nistsphere,ogg,w64,wav,wv"
)
_GUARD = {
    "format_whitelist": _CONTAINERS,
    "protocol_whitelist": "none",  # there is no such protocol, so nothing else can be opened
    "enable_drefs": "0",  # a MOV's references to other files
}
# These need not state their length. FFmpeg then guesses it from the first frames' bit rate.
_BARE_STREAMS = ("aac", "ac3", "amr", "eac3", "mp3")
_CHUNK_SECONDS = 10
_SLACK_SECONDS = 0.2  # codecs pad their sound, and containers round their times
_CLOCK_RESET_SECONDS = 10  # in a broadcast, a longer jump is a new clock and not a pause

Samples = NDArray[np.float32]


class SoundTrack:
    def __init__(self, file: IO[bytes], name: str, rate: int) -> None:
        self._file, self._name, self._rate = file, name, rate
        self.warnings: list[str] = []
        self._size = file.seek(0, os.SEEK_END)
        if not self._size:
            raise self._error("it is empty")
        with self._open() as (container, stream):
            if (count := len(container.streams.audio)) > 1:
                number = container.streams.audio.index(stream) + 1
                self._warn(f"{name} has {count} sound tracks, and only track {number} was read.")
            self.duration = self._stated_end = _stated_end(container, stream)
            if container.format.name in _BARE_STREAMS:
                self._measure(container, stream)

    def chunks(self) -> Iterator[Samples]:
        count = 0
        with self._open() as (container, stream):
            frames = self._decode(container, stream)
            for chunk in self._convert(_with_pauses(frames, container)):
                count += len(chunk)
                yield chunk
        if not count:
            raise self._error("its sound track is empty, or cut short at its start")
        end = count / self._rate
        if self._stated_end and end < self._stated_end - _SLACK_SECONDS:
            self._warn(
                f"{self._name} is cut short: its sound ends after {end:.1f} of "
                f"{self._stated_end:.1f} seconds. Download or copy it again."
            )

    @contextmanager
    def _open(self) -> Iterator[tuple[InputContainer, av.AudioStream]]:
        self._file.seek(0)
        try:
            container = av.open(
                _Nameless(self._file), "r", container_options=_GUARD, metadata_errors="replace"
            )
        except av.FFmpegError:
            raise self._error(
                "it is cut short, damaged, or not a recording. WAV, FLAC, MP3, M4A, Ogg, WebM "
                "and most videos are read, and playlists are not"
            ) from None
        with container:
            tracks = [track for track in container.streams.audio if track.codec_context]
            if not tracks:
                has_one = bool(container.streams.audio)
                raise self._error("its codec is unknown" if has_one else "it has no sound track")
            default = av.stream.Disposition.default
            try:
                yield container, max(tracks, key=lambda track: default in track.disposition)
            except (av.FFmpegError, OSError) as error:
                raise self._error(f"its sound cannot be decoded ({error.strerror})") from None

    def _measure(self, container: InputContainer, stream: av.AudioStream) -> None:
        seconds, size = 0.0, 0
        for packet in _packets(container, stream):
            seconds += _seconds(packet)
            size += packet.size
        self.duration = seconds or None
        # A guess never needs more bytes than the file has, so a length that does was stated.
        if (self._stated_end or 0) * (stream.bit_rate or 0) / 8 <= self._size:
            self._stated_end = None

    def _decode(self, container: InputContainer, stream: av.AudioStream) -> Iterator[av.AudioFrame]:
        """Goes on after damage, as a player does."""
        position, lost, first_loss = 0.0, 0.0, None
        for packet in chain(_packets(container, stream), [None]):
            try:
                frames = stream.decode(packet)
            except av.FFmpegError:
                lost += _seconds(packet) if packet else 0
                first_loss = position if first_loss is None else first_loss
                continue
            position += sum(frame.samples / frame.sample_rate for frame in frames)
            yield from frames
        if lost > _SLACK_SECONDS:
            self._warn(
                f"{self._name} is damaged: {lost:.1f} seconds of it cannot be decoded, "
                f"the first after {first_loss:.1f} seconds."
            )

    def _convert(self, items: Iterable[av.AudioFrame | float]) -> Iterator[Samples]:
        for setting, run in groupby(items, _setting):
            if setting is None:
                yield from _silence(round(sum(run) * self._rate), _CHUNK_SECONDS * self._rate)
                continue
            # Packed, since PyAV miscounts the planes of eight or more channels.
            resampler = av.AudioResampler(
                "flt", rate=self._rate, frame_size=_CHUNK_SECONDS * self._rate
            )
            for frame in chain(run, [None]):
                for chunk in resampler.resample(frame):
                    yield mix(np.nan_to_num(chunk.to_ndarray().reshape(chunk.samples, -1)))

    def _warn(self, message: str) -> None:
        if message not in self.warnings:  # from an earlier reading
            self.warnings.append(message)

    def _error(self, cause: str) -> ShiftrightError:
        return ShiftrightError(f"Cannot read {self._name}: {cause}.")


class _Nameless:
    """Hides a file's name, so that its content alone decides how it is read."""

    def __init__(self, file: IO[bytes]) -> None:
        self.read, self.seek, self.tell = file.read, file.seek, file.tell


def _packets(container: InputContainer, stream: av.AudioStream) -> Iterator[av.Packet]:
    return (packet for packet in container.demux(stream) if packet.size)


def _seconds(packet: av.Packet) -> float:
    return float((packet.duration or 0) * packet.time_base)


def _stated_end(container: InputContainer, stream: av.AudioStream) -> float | None:
    if stream.duration and stream.time_base:
        start = float((stream.start_time or 0) * stream.time_base) - _origin(container)
        return max(start, 0) + float(stream.duration * stream.time_base)
    return container.duration / av.time_base if container.duration else None


def _origin(container: InputContainer) -> float:
    return (container.start_time or 0) / av.time_base


def _with_pauses(
    frames: Iterable[av.AudioFrame], container: InputContainer
) -> Iterator[av.AudioFrame | float]:
    """Adds the seconds for which a track has no sound, so that times stay those of a player."""
    expected = _origin(container)
    for frame in frames:
        if frame.time is not None and abs(pause := frame.time - expected) > _SLACK_SECONDS:
            if pause > 0:
                yield pause
            expected = frame.time
        expected += frame.samples / frame.sample_rate
        frame.pts = None
        yield frame


def _setting(item: av.AudioFrame | float) -> tuple[str, str, int] | None:
    if isinstance(item, float):
        return None
    return item.format.name, item.layout.name, item.sample_rate


def _silence(count: int, most: int) -> Iterator[Samples]:
    for start in range(0, count, most):
        yield np.zeros(min(most, count - start), np.float32)
