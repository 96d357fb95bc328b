"""Decodes a file's sound track with PyAV, a few seconds at a time."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, groupby
from typing import IO, Any, cast

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

from shiftright.speech.channels import mix
from shiftright.speech.containers import UnreadableRecording, read_layout
from shiftright.speech.features import Floats
from shiftright.speech.packets import (
    BARE_STREAMS,
    BROADCASTS,
    SLACK_SECONDS,
    Clock,
    measure_seconds,
    packet_seconds,
    packets_of,
    stated_seconds,
    stray_seconds,
)

# These hold their own sound. Playlists, concat lists and manifests are not among them.
_CONTAINERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dss,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,mxf,"
    "nistsphere,ogg,w64,wav,wv"
)
_GUARD = {
    "format_whitelist": _CONTAINERS,
    "protocol_whitelist": "none",  # there is no such protocol, so nothing else can be opened
}
# Before version 19, PyAV refuses a file whose tags are not UTF-8 unless it is told otherwise.
_LENIENT_TAGS: dict[str, Any] = (
    {"metadata_errors": "replace"} if int(av.__version__.partition(".")[0]) < 19 else {}
)
_RATES = range(1000, 1_000_000)  # beyond them, resampling one frame can take gigabytes
_LOUDEST = 1000  # more than a float recorder's headroom, or a click in a damaged file
_MOST_LINKS = 1000
_CHUNK_SECONDS = 10
_SHORTEST_HOLE_SECONDS = 0.5  # a call's encoder leaves shorter ones in silence
_VIDEO_SLACK_SECONDS = 2.0  # the last picture may stay for a while
# A damaged file can also make FFmpeg seek to a place that Python refuses.
_FAULTS = (av.FFmpegError, OSError, ValueError, OverflowError)


class SoundTrack:
    def __init__(self, file: IO[bytes], name: str, rate: int) -> None:
        self._file, self._name, self._rate = file, name, rate
        self.warnings: list[str] = []
        self._links, self._is_cut, self._is_understated = read_layout(file)
        self._count = 0  # of the samples that have been read
        self._end = 0.0  # in seconds, of the last packet of any track
        if not self._links[0]:
            raise self._error("it is empty")
        if len(self._links) > _MOST_LINKS:
            raise self._error(f"it joins more than {_MOST_LINKS:,} recordings. Split it up")
        with self._open(self._links[0]) as (container, track):
            if (count := len(container.streams.audio)) > 1:
                number = container.streams.audio.index(track) + 1
                self._warn(f"Only sound track {number} of the {count} in {name} was read.")
            is_bare = container.format.name in BARE_STREAMS
            seconds = measure_seconds(container, track) if is_bare else stated_seconds(container)
        is_stated = len(self._links) == 1 and not self._is_understated
        self.duration = seconds if seconds and is_stated else None

    def chunks(self) -> Iterator[Floats]:
        self._count = 0
        for link in self._links:
            with self._open(link) as (container, track):
                promised, start = self._promised_seconds(container, track), self._count
                for chunk in self._convert(self._decode(container, track)):
                    self._count += len(chunk)
                    yield chunk
                slack = _VIDEO_SLACK_SECONDS if len(container.streams) > 1 else SLACK_SECONDS
                self._is_cut |= (
                    max(self._end, (self._count - start) / self._rate) < promised - slack
                )
        if not self._count:
            raise self._error("its sound track is empty, cut short or damaged")
        if self._is_cut:
            end = self._count / self._rate
            self._warn(
                f"The sound of {self._name} is cut short after {end:.1f} seconds. Download or copy "
                "it again."
            )

    @contextmanager
    def _open(self, link: range) -> Iterator[tuple[InputContainer, av.AudioStream]]:
        # PyAV warns of an option that the format does not take, and only WAV takes this one.
        for_wav = {"ignore_length": "1"} if self._is_understated else {}
        with self._bytes_of(link) as file:
            try:
                container = av.open(
                    _Nameless(file),
                    "r",
                    container_options=_GUARD | for_wav,
                    options={"max_pixels": "1"},  # or a video's first pictures would be decoded
                    **_LENIENT_TAGS,
                )
            except _FAULTS:
                raise self._error(
                    "it is cut short, damaged, or not a recording. WAV, FLAC, MP3, M4A, Ogg, WebM "
                    "and most videos are read, and playlists are not"
                ) from None
            with container:
                if not container.streams.audio:
                    raise self._error("it has no sound track")
                tracks = [track for track in container.streams.audio if track.codec_context]
                if not tracks:
                    raise self._error("its sound has an unknown codec. Convert it to WAV or FLAC")
                try:
                    yield container, max(tracks, key=lambda t: Disposition.default in t.disposition)
                except _FAULTS:
                    raise self._error("its sound track is damaged") from None

    @contextmanager
    def _bytes_of(self, link: range) -> Iterator[IO[bytes]]:
        self._file.seek(link.start)
        if len(self._links) == 1:
            yield self._file
            return
        # A copy, since Ctrl-C would be lost in a `read` that is written in Python.
        with tempfile.TemporaryFile() as copy:
            for start in link[:: 1 << 20]:
                copy.write(self._file.read(min(1 << 20, link.stop - start)))
            copy.seek(0)
            yield copy

    def _demux(self, container: InputContainer, track: av.AudioStream) -> Iterator[Any]:
        """The track's packets. All tracks are followed, since a video may outlast its sound."""
        self._end = 0.0
        try:
            for packet in packets_of(container):
                if packet.pts is not None:
                    self._end = max(
                        self._end, packet.pts * packet.time_base + packet_seconds(packet)
                    )
                if packet.stream_index == track.index:
                    yield packet
        except _FAULTS:
            self._is_cut = True

    def _promised_seconds(self, container: InputContainer, track: av.AudioStream) -> float:
        seconds, name = stated_seconds(container), container.format.name
        if name == "mp3":
            # A guess never needs more bytes than the file has, so a length that does was stated.
            size = (seconds - SLACK_SECONDS) * (track.codec_context.bit_rate or 0) / 8
            return seconds if size > len(self._links[0]) else 0
        return 0 if name in ("ogg", *BROADCASTS, *BARE_STREAMS) else seconds

    def _decode(
        self, container: InputContainer, track: av.AudioStream
    ) -> Iterator[av.AudioFrame | float]:
        """Frames, and the seconds between them, so that times stay those of a player."""
        clock, position = Clock(container), self._count / self._rate
        first_loss, undecoded, skipped = None, 0.0, 0.0  # the last two may be of the same loss
        is_bare = container.format.name in BARE_STREAMS
        for packet in chain(self._demux(container, track), [None]):
            lost = stray_seconds(packet, track) if is_bare and packet else 0.0
            try:
                frames = track.decode(packet)
            except av.FFmpegError:  # it goes on after damage, as a player does
                frames, lost = [], lost + (packet_seconds(packet) if packet else 0)
            if lost:
                first_loss, undecoded = first_loss or position, undecoded + lost
            for frame in frames:
                if frame.sample_rate not in _RATES:
                    raise self._error(f"it claims {frame.sample_rate:,} samples a second")
                has_begun = clock.has_begun
                if pause := clock.pause_before(frame):
                    yield pause
                if has_begun and pause > _SHORTEST_HOLE_SECONDS:
                    first_loss, skipped = first_loss or position, skipped + pause
                position += pause + frame.samples / frame.sample_rate
                frame.pts = None  # the resampler needs none, and they may run backwards
                yield frame
        if max(undecoded, skipped) > SLACK_SECONDS:
            self._warn(
                f"The sound of {self._name} is damaged or interrupted after {first_loss:.1f} "
                "seconds, and some of it is missing."
            )

    def _convert(self, items: Iterable[av.AudioFrame | float]) -> Iterator[Floats]:
        size, scale = _CHUNK_SECONDS * self._rate, 1.0
        for setting, run in groupby(items, _setting):
            if setting is None:
                count = round(sum(cast(Iterable[float], run)) * self._rate)
                for start in range(0, count, size):
                    yield np.zeros(min(size, count - start), np.float32)
                continue
            # Packed, since PyAV miscounts the planes of eight or more channels.
            resampler = av.AudioResampler("flt", rate=self._rate, frame_size=size)
            for frame in chain(cast(Iterable[av.AudioFrame], run), [None]):
                for chunk in resampler.resample(frame):
                    channels = cast(Floats, chunk.to_ndarray()).reshape(chunk.samples, -1)
                    samples = np.nan_to_num(mix(np.nan_to_num(channels, posinf=0, neginf=0)))
                    # Some programs write floats on the scale of integers.
                    scale = max(scale, float(np.abs(samples).max()))
                    yield samples / np.float32(scale) if scale > _LOUDEST else samples

    def _warn(self, message: str) -> None:
        if message not in self.warnings:  # from an earlier reading
            self.warnings.append(message)

    def _error(self, cause: str) -> UnreadableRecording:
        return UnreadableRecording(f"Cannot read {self._name}: {cause}.")


class _Nameless:
    """Hides a file's name, so that its content alone decides how it is read."""

    def __init__(self, file: IO[bytes]) -> None:
        self.read, self.seek, self.tell = file.read, file.seek, file.tell


def _setting(item: av.AudioFrame | float) -> tuple[str, str, int] | None:
    if isinstance(item, av.AudioFrame):
        return item.format.name, item.layout.name, item.sample_rate
    return None
