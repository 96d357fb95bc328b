"""What FFmpeg does not tell of a WAV or Ogg file: that its length is wrong, or it joins several."""

import os
import re
import struct
from typing import IO, NamedTuple

from shiftright.errors import ShiftrightError

_RIFF_CHUNK = struct.Struct("<4sI")
_NAME = re.compile(rb"[\w ]{3}")
_MOST_STRAY_BYTES = 1024
_MOST_RIFF_CHUNKS = 100  # before the sound
_UNKNOWN_SIZE = 0x7FFF0000  # programs that write to a pipe put this or more, or 0
_OGG_PAGE = struct.Struct("<4sxB20xB")  # its mark, its flags and the length of its size table
_BEGINS_STREAM = 2


class UnreadableRecording(ShiftrightError):
    """The fault lies with one file, and not with the model or the options."""


class Layout(NamedTuple):
    links: list[range]  # the bytes of each part that must be decoded on its own
    is_cut: bool = False
    is_understated: bool = False  # sound goes on past the length in its header


def read_layout(file: IO[bytes]) -> Layout:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    head = file.read(12)
    if head.startswith(b"OggS"):
        return _ogg_layout(file, size)
    if head.startswith(b"RIFF") and head.endswith(b"WAVE"):
        return _wav_layout(file, size)
    return Layout([range(size)])


def _wav_layout(file: IO[bytes], size: int) -> Layout:
    for _ in range(_MOST_RIFF_CHUNKS):
        if len(header := file.read(_RIFF_CHUNK.size)) < _RIFF_CHUNK.size:
            break
        name, length = _RIFF_CHUNK.unpack(header)
        end = file.seek(length + length % 2, os.SEEK_CUR)
        if name == b"data":
            # Some programs count the header in, so a length up to the whole file's is no sign.
            is_cut = size < length < _UNKNOWN_SIZE
            # A recorder that crashes leaves an old length. Else a named chunk would come next.
            is_understated = size - end > _MOST_STRAY_BYTES and not _NAME.match(file.read(4))
            return Layout([range(size)], is_cut, is_understated)
    return Layout([range(size)])


def _ogg_layout(file: IO[bytes], size: int) -> Layout:
    """FFmpeg decodes a later link with the first one's code books, which gives noise."""
    starts, position, is_at_start = [0], 0, True
    while position < size:
        file.seek(position)
        header = file.read(_OGG_PAGE.size).ljust(_OGG_PAGE.size, b"\0")
        mark, flags, count = _OGG_PAGE.unpack(header)
        if mark != b"OggS":  # a tag at the end, or damage, which FFmpeg skips
            break
        if flags & _BEGINS_STREAM and not is_at_start:
            starts.append(position)
        is_at_start = bool(flags & _BEGINS_STREAM)
        position += _OGG_PAGE.size + count + sum(file.read(count))
    return Layout(list(map(range, starts, [*starts[1:], size])), position > size)
