"""The recordings that the speech benchmarks use, each with its true text and times."""

import gzip
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

RATE = 16_000


class Prompt(NamedTuple):
    start: float
    end: float
    text: str


@dataclass(frozen=True)
class Speech:
    language: str
    samples: np.ndarray
    prompts: list[Prompt]

    @property
    def seconds(self) -> float:
        return len(self.samples) / RATE

    @property
    def text(self) -> str:
        return " ".join(prompt.text for prompt in self.prompts)

    def clips(self) -> list[tuple[np.ndarray, str]]:
        return [
            (self.samples[round(start * RATE) : round(end * RATE)], text)
            for start, end, text in self.prompts
        ]


def read_samples(path: Path) -> np.ndarray:
    resampler = av.AudioResampler("flt", "mono", RATE)
    with av.open(str(path)) as container:
        frames = [*container.decode(audio=0), None]
    return np.concatenate([one.to_ndarray()[0] for f in frames for one in resampler.resample(f)])


def english(data: Path) -> Speech:
    rows = (line.split("\t") for line in (data / "en.tsv").read_text("utf-8").splitlines())
    prompts = [Prompt(float(start), float(end), text) for start, end, text in rows]
    return Speech("en", read_samples(data / "en.flac"), prompts)


def asterisk(root: Path, language: str, skip: int = 0, seconds: float = 300) -> Speech:
    """Debian's prompts of seven or more plain words, joined as en.flac is."""
    listing = f"usr/share/doc/asterisk-core-sounds-{language}/core-sounds-{language}.txt.gz"
    folder = next((root / "usr/share/asterisk/sounds").glob(f"{language}_*"))
    lines = gzip.decompress((root / listing).read_bytes()).decode("utf-8-sig").splitlines()
    named = (line.partition(": ") for line in lines)
    found = [(folder / f"{name}.g722", text) for name, _, text in named if _is_plain(text)]
    clips: list[tuple[np.ndarray, str]] = []
    for path, text in [(path, text) for path, text in found if path.exists()][skip:]:
        if sum(len(samples) for samples, _ in clips) < seconds * RATE:
            clips.append((read_samples(path), text))
    return joined(language, clips, [0.6] * len(clips))


def _is_plain(text: str) -> bool:
    return len(text.split()) >= 7 and not re.search(r"[\[\]()<>*#]", text)


def joined(language: str, clips: list[tuple[np.ndarray, str]], pauses: list[float]) -> Speech:
    """Each clip with its pause after it."""
    parts, prompts, start = [], [], 0
    for (samples, text), pause in zip(clips, pauses, strict=True):
        parts += [samples, np.zeros(round(pause * RATE), np.float32)]
        prompts.append(Prompt(start / RATE, (start + len(samples)) / RATE, text))
        start += len(samples) + len(parts[-1])
    return Speech(language, np.concatenate(parts), prompts)


def with_silences(speech: Speech) -> Speech:
    """Every fourth pause lasts from 5 to 45 s."""
    random = np.random.default_rng(0)
    pauses = [random.uniform(5, 45) if i % 4 == 3 else 0.6 for i in range(len(speech.prompts))]
    return joined(speech.language, speech.clips(), pauses)


def with_quiet_parts(speech: Speech, decibels: float = 30) -> Speech:
    """Every third prompt is that much quieter, as a speaker far from the microphone is."""
    gains = [1, 1, 10 ** (-decibels / 20)]
    clips = [(clip * gains[i % 3], text) for i, (clip, text) in enumerate(speech.clips())]
    return joined(speech.language, clips, [0.6] * len(clips))


def with_noise(speech: Speech, decibels: float) -> Speech:
    """Pink noise throughout, that much below the prompts' mean power."""
    loudness = np.concatenate([samples for samples, _ in speech.clips()]).std()
    added = noise(len(speech.samples), slope=1) * loudness * np.float32(10 ** (-decibels / 20))
    return replace(speech, samples=speech.samples + added)


def noise(count: int, slope: int) -> np.ndarray:
    """Of power 1. White for a slope of 0, pink for 1 and brown for 2."""
    size = 1 << count.bit_length()
    spectrum = np.fft.rfft(np.random.default_rng(slope).standard_normal(size))
    spectrum /= np.maximum(np.fft.rfftfreq(size, 1 / RATE), 50) ** (slope / 2)
    samples = np.fft.irfft(spectrum)[:count]
    return (samples / samples.std()).astype(np.float32)


def without_speech(seconds: int = 40) -> dict[str, Speech]:
    count = seconds * RATE
    time = np.arange(count) / RATE
    sounds = {
        "silence": np.zeros(count),
        "white noise": 0.1 * noise(count, 0),
        "faint pink noise": 0.003 * noise(count, 1),
        "brown noise": 0.1 * noise(count, 2),
        "mains hum": sum(0.1 / k * np.sin(2 * np.pi * 50 * k * time) for k in range(1, 8)),
        "bursts of noise": 0.1 * noise(count, 1) * (0.02 + (time % 1.7 < 0.4)),
        "surf": 0.1 * noise(count, 1) * (1.1 + np.sin(time)),
        "clicks": 0.3 * noise(count, 0) * np.exp(-200 * (time % 0.37)),
        "a ringing tone": 0.2 * np.sin(2 * np.pi * 440 * time) * (time % 3 < 1),
    }
    return {name: Speech("en", sound.astype(np.float32), []) for name, sound in sounds.items()}
