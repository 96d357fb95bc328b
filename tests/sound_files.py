"""Sound files of any format, made with PyAV, and real speech from Debian's test data."""

import io
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from shiftright.speech.audio import open_recording

WHISPER = "openai/whisper-tiny"
_LIBRIVOX = Path("/usr/share/pocketsphinx/test/data/librivox")


def speech_path(number="0880"):
    """0880 says "he was not an ill disposed young man"."""
    if not _LIBRIVOX.is_dir():
        pytest.skip("The speech comes from Debian's pocketsphinx-testdata.")
    return _LIBRIVOX / f"sense_and_sensibility_01_austen_64kb-{number}.wav"


def speech(*numbers):
    return np.concatenate([read(speech_path(number))[0] for number in numbers or ["0880"]])


def tone(seconds, rate=16_000, pitch=440):
    return (0.5 * np.sin(2 * np.pi * pitch / rate * np.arange(seconds * rate))).astype(np.float32)


def read(audio):
    with open_recording(audio) as recording:
        return np.concatenate([np.zeros(0, np.float32), *recording.chunks()]), recording.warnings


class _Pipe(io.BytesIO):
    def seekable(self):
        return False


def encoded(
    samples, format="wav", codec="pcm_s16le", rate=16_000, *, delay=0, video=0, tracks=1, **options
):
    """`samples` are [samples] or [samples, channels], and `video` is its length in seconds."""
    file = _Pipe() if options.pop("piped", False) else io.BytesIO()
    channels = samples.reshape(len(samples), -1)
    layout = {1: "mono", 2: "stereo", 6: "5.1", 8: "7.1"}[channels.shape[1]]
    with av.open(file, "w", format, options=options) as container:
        sounds = [container.add_stream(codec, rate, layout=layout) for _ in range(tracks)]
        if video:
            pictures = container.add_stream("mpeg4", 5, width=32, height=32)
            for number in range(5 * video):
                picture = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))
                picture.pts = number
                container.mux(pictures.encode(picture))
            container.mux(pictures.encode())
        for sound in sounds:
            for start in range(0, len(channels), 1024):
                values = channels[start : start + 1024].reshape(1, -1)
                frame = av.AudioFrame.from_ndarray(values, "flt", layout)
                frame.sample_rate, frame.time_base = rate, Fraction(1, rate)
                frame.pts = start + delay * rate
                container.mux(sound.encode(frame))
            container.mux(sound.encode())
    return file.getvalue()
