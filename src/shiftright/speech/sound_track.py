"""Decodes a file's sound track with PyAV, a few seconds at a time."""

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, groupby
from types import SimpleNamespace
from typing import IO, Any, cast

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

from shiftright.speech.features import SAMPLE_RATE, Floats
from shiftright.speech.recording import Recording, UnreadableRecording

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
_CHUNK_SAMPLES, _PIPE_CHUNK_SAMPLES = 8 * SAMPLE_RATE, SAMPLE_RATE // 2
# These have no clock or one that may be set anew, and FFmpeg only guesses their length.
_BARE_STREAMS, _BROADCASTS = ("aac", "ac3", "amr", "eac3", "mp3"), ("mpeg", "mpegts")
_SLACK_SECONDS = 0.5  # codecs pad their sound, and a call's encoder leaves holes in silence
_VIDEO_SLACK_SECONDS = 2.0  # the last picture may stay for a while
_LONGEST_BROADCAST_PAUSE, _LONGEST_PAUSE = 10, 6 * 3600  # seconds; more is a jump of the clock
_UNKNOWN_SIZE = 0x7FFF0000  # programs that write a WAV to a pipe state this or more, or 0
_SILENT, _INVERTED = 1e-3, -0.5  # of the loudest channel's energy, and a correlation
# A damaged file can also make FFmpeg seek to a place that Python refuses.
_FAULTS = (av.FFmpegError, OSError, ValueError, OverflowError)


class SoundTrack(Recording):
    def __init__(self, file: IO[bytes], head: bytes, name: str, is_pipe: bool) -> None:
        """Read a file's length and channels, but not yet a pipe's. `head` was read already."""
        super().__init__(name)
        self._file, self._unread, self._is_pipe = file, head, is_pipe
        self._opening: list[bytes] | None = []  # what is read of a pipe until it is open
        if not head:
            raise self._error("it is empty")
        self._size = 0 if is_pipe else file.seek(0, os.SEEK_END)  # a pipe's grows as it is read
        # FFmpeg trusts a WAV's header, though a recorder that crashes leaves an old size in it.
        is_wav = head.startswith(b"RIFF") and head[8:12] == b"WAVE"
        self._wav_size = int.from_bytes(head[4:8], "little") if is_wav else 0
        self._ignores_length = is_wav and (is_pipe or self._wav_size < self._size - 1024)
        if is_pipe:
            return
        with self._open() as (container, track):
            self.channels = track.codec_context.channels
            if not self._ignores_length:
                self.duration = _stated_seconds(container, track, self._size - _id3_bytes(head))

    def chunks(self, channel: int | None = None) -> Iterator[Floats]:
        count, scale, size = 0, 1.0, _PIPE_CHUNK_SAMPLES if self._is_pipe else _CHUNK_SAMPLES
        with self._open() as (container, track):
            if self._is_pipe and container.duration and not self._ignores_length:
                self.duration = container.duration / av.time_base
            least = self.duration or self._seconds_of_piped_mp3(container)
            self._opening = None
            for samples in _convert(self._decode(container, track, least), channel, size):
                count += len(samples)
                # Some programs write floats on the scale of integers.
                scale = max(scale, float(np.abs(samples).max()))
                yield samples / np.float32(scale) if scale > _LOUDEST else samples
        if not count:
            raise self._error("its sound track is empty, cut short or damaged")

    @contextmanager
    def _open(self) -> Iterator[tuple[InputContainer, av.AudioStream]]:
        # Without a name, the content alone decides how the file is read.
        nameless = SimpleNamespace(read=self._read_pipe)
        if not self._is_pipe:
            self._file.seek(0)
            nameless = SimpleNamespace(
                read=self._file.read, seek=self._file.seek, tell=self._file.tell
            )
        # PyAV warns of an option that the format does not take, and only WAV takes this one.
        for_wav = {"ignore_length": "1"} if self._ignores_length else {}
        try:
            container = av.open(
                nameless,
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
            if not (every := container.streams.audio):
                raise self._error("it has no sound track")
            if not (tracks := [track for track in every if track.codec_context]):
                raise self._error("its sound has an unknown codec. Convert it to WAV or FLAC")
            track = max(tracks, key=lambda one: Disposition.default in one.disposition)
            if len(every) > 1:
                number = every.index(track) + 1
                self._warn(
                    f"Only sound track {number} of the {len(every)} in {self.name} was read."
                )
            try:
                yield container, track
            except _FAULTS:
                raise self._error("its sound track is damaged") from None

    def _read_pipe(self, size: int) -> bytes:
        data, self._unread = self._unread[:size], self._unread[size:]
        data = data or getattr(self._file, "read1", self._file.read)(size)
        self._size += len(data)
        if self._opening is not None:
            self._opening.append(data)
        return data

    def _seconds_of_piped_mp3(self, container: InputContainer) -> float:
        """Return the length that a piped MP3 states. FFmpeg reads that only from a file."""
        if self._opening and container.format.name == "mp3":
            opening = b"".join(self._opening)
            with suppress(UnreadableRecording):
                return SoundTrack(io.BytesIO(opening), opening, self.name, False).duration or 0
        return 0

    def _decode(
        self, container: InputContainer, track: av.AudioStream, least_seconds: float
    ) -> Iterator[av.AudioFrame | float]:
        """Yield frames, and the seconds between them. Go on past damage, as a player does."""
        clock, end = _Clock(container), 0.0  # of any track, since a video may outlast its sound
        try:
            for packet in container.demux():
                if packet.pts is not None and packet.time_base:
                    end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
                if packet.stream and packet.stream.index == track.index:
                    yield from self._frames(packet, clock)
        except IndexError:  # PyAV's, after the last packet, if a track begins midway
            pass
        except _FAULTS:
            clock.note_loss()
        slack = _VIDEO_SLACK_SECONDS if len(container.streams) > 1 else _SLACK_SECONDS
        if self._size < self._wav_size < _UNKNOWN_SIZE or end < least_seconds - slack:
            clock.note_loss()
        if clock.first_loss is not None:
            self._warn(
                f"Some sound of {self.name} is missing after {clock.first_loss:.1f} seconds. "
                "It may be cut short or damaged."
            )

    def _frames(self, packet: Any, clock: "_Clock") -> Iterator[av.AudioFrame | float]:
        try:
            frames = packet.decode()
        except av.FFmpegError:
            if b"ID3" not in bytes(packet):  # a tag, between two joined files
                clock.note_loss()
            return
        for frame in frames:
            if frame.sample_rate not in _RATES:
                raise self._error(f"it claims {frame.sample_rate:,} samples a second")
            if pause := clock.pause_before(frame):
                yield pause
            frame.pts = None  # the resampler needs none, and they may run backwards
            yield frame

    def _warn(self, message: str) -> None:
        if message not in self.warnings:  # from an earlier reading
            self.warnings.append(message)

    def _error(self, cause: str) -> UnreadableRecording:
        return UnreadableRecording(f"Cannot read {self.name}: {cause}.")


class _Clock:
    """Finds where a track starts late or pauses, so that times stay those of a player."""

    def __init__(self, container: InputContainer) -> None:
        self.position = 0.0  # in seconds
        self.first_loss: float | None = None
        self._format = container.format.name
        self._expected = (container.start_time or 0) / av.time_base
        self._longest = min((container.duration or 0) / av.time_base, _LONGEST_PAUSE)

    def note_loss(self) -> None:
        if self.first_loss is None:
            self.first_loss = self.position

    def pause_before(self, frame: av.AudioFrame) -> float:
        jump = 0.0 if frame.time is None else frame.time - self._expected
        if abs(jump) <= _SLACK_SECONDS or self._format in _BARE_STREAMS:
            jump = 0.0
        is_on_air = self.position and self._format in _BROADCASTS
        longest = _LONGEST_BROADCAST_PAUSE if is_on_air else self._longest or _LONGEST_PAUSE
        pause, seconds = jump if 0 < jump <= longest else 0.0, frame.samples / frame.sample_rate
        if pause and self.position:
            self.note_loss()
        self._expected += jump + seconds
        self.position += pause + seconds
        return pause


def _id3_bytes(head: bytes) -> int:
    """Return the size of an MP3's leading tag, which may hold a picture. A byte gives 7 bits."""
    digits = head[6:10] if head.startswith(b"ID3") else b""
    return sum(digit << 7 * place for place, digit in enumerate(reversed(digits)))


def _stated_seconds(container: InputContainer, track: av.AudioStream, size: int) -> float | None:
    seconds, name = max(container.duration or 0, 0) / av.time_base, container.format.name
    # A guess from the bit rate never needs more bytes than the file has.
    needed = (seconds - _SLACK_SECONDS) * (track.codec_context.bit_rate or 0) / 8
    if name in _BARE_STREAMS and not (name == "mp3" and needed > size):
        packets = container.demux(track)
        seconds = sum(
            float(p.duration * p.time_base) for p in packets if p.duration and p.time_base
        )
    return seconds or None


def _convert(
    items: Iterable[av.AudioFrame | float], channel: int | None, size: int
) -> Iterator[Floats]:
    for setting, run in groupby(items, _setting):
        if setting is None:
            count = round(sum(cast(Iterable[float], run)) * SAMPLE_RATE)
            for start in range(0, count, size):
                yield np.zeros(min(size, count - start), np.float32)
            continue
        # Packed, since PyAV miscounts the planes of eight or more channels.
        resampler = av.AudioResampler("flt", rate=SAMPLE_RATE, frame_size=size)
        for frame in chain(cast(Iterable[av.AudioFrame], run), [None]):
            for chunk in resampler.resample(frame):
                channels = cast(Floats, chunk.to_ndarray()).reshape(chunk.samples, -1)
                if channel:
                    channels = channels[:, channel - 1 : channel]
                yield np.nan_to_num(_mix(np.nan_to_num(channels, posinf=0, neginf=0)))


def _setting(item: av.AudioFrame | float) -> tuple[str, str, int] | None:
    if isinstance(item, av.AudioFrame):
        return item.format.name, item.layout.name, item.sample_rate
    return None


def _mix(channels: Floats) -> Floats:
    """Mix [samples, channels] to one, without losing the speech on any. Mostly that is the mean."""
    if channels.shape[1] <= 1:
        return cast(Floats, channels.sum(axis=1))
    # einsum, since a matrix product would wake BLAS's threads beside the engine's.
    energies = np.einsum("sc,sc->c", channels, channels, dtype=np.float64)
    is_live = energies >= _SILENT * energies.max()
    # A miswired microphone inverts one channel, and the mean of the two is then silence.
    first = int(is_live.argmax())
    products = np.einsum("sc,s->c", channels, channels[:, first], dtype=np.float64)
    signs = np.where(products < _INVERTED * np.sqrt(energies * energies[first]), -1, 1)
    # Silent channels do not count, or one speaker among eight inputs would be faint.
    mixed: Floats = np.einsum("sc,c->s", channels, (signs / is_live.sum()).astype(np.float32))
    return mixed
