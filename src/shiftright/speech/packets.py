"""A container's packets and their times, where FFmpeg's own account of them falls short."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import av
from av.container import InputContainer

# These have no clock, and need not state their length. FFmpeg then guesses it from a bit rate.
BARE_STREAMS = ("aac", "ac3", "amr", "eac3", "mp3")
# These state no length, and their clock may be set anew at any point.
BROADCASTS = ("mpeg", "mpegts")
_LARGEST_FRAME_BYTES = 8192  # of a bare stream
_TAGS = (b"ID3", b"APETAGEX", b"LYRICS")  # which may hold a picture
SLACK_SECONDS = 0.25  # codecs pad their sound, and containers round their times
_LONGEST_BROADCAST_PAUSE, _LONGEST_PAUSE = 10, 6 * 3600  # seconds; more is a jump of the clock


def packets_of(container: InputContainer) -> Iterator[Any]:
    with suppress(IndexError):  # PyAV's, after the last packet, if a track has begun midway
        yield from (packet for packet in container.demux() if packet.size)


def packet_seconds(packet: Any) -> float:
    return float((packet.duration or 0) * packet.time_base)


def stated_seconds(container: InputContainer) -> float:
    return max(container.duration or 0, 0) / av.time_base


def measure_seconds(container: InputContainer, track: av.AudioStream) -> float:
    return sum(packet_seconds(p) for p in packets_of(container) if p.stream_index == track.index)


def stray_seconds(packet: Any, track: av.AudioStream) -> float:
    """What FFmpeg cannot parse of a bare stream joins the next packet, and is dropped unsaid."""
    if packet.size <= _LARGEST_FRAME_BYTES or any(tag in bytes(packet) for tag in _TAGS):
        return 0.0
    return float(8 * packet.size / (track.codec_context.bit_rate or 128_000))


class Clock:
    """Finds where a track starts late or pauses."""

    def __init__(self, container: InputContainer) -> None:
        self.has_begun = False
        self._name = container.format.name
        self._expected = (container.start_time or 0) / av.time_base
        self._longest = min(stated_seconds(container) or _LONGEST_PAUSE, _LONGEST_PAUSE)

    def pause_before(self, frame: av.AudioFrame) -> float:
        jump = 0.0 if frame.time is None else frame.time - self._expected
        if abs(jump) <= SLACK_SECONDS or self._name in BARE_STREAMS:
            jump = 0.0
        is_on_air = self.has_begun and self._name in BROADCASTS
        self._expected += jump + frame.samples / frame.sample_rate
        self.has_begun = True
        return (
            jump if 0 < jump <= (_LONGEST_BROADCAST_PAUSE if is_on_air else self._longest) else 0.0
        )
