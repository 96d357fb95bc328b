"""Play a recording into `transcribe --live` in real time, and print the words' delay and errors."""

import argparse
import os
import subprocess
import sys
import threading
import time
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np
import speech_recordings as recordings
from speech_recordings import RATE
from speech_scores import WHISPER, word_errors

import shiftright

CHUNK = RATE // 10


def play(samples: np.ndarray, pipe, start: float) -> None:
    with pipe:
        for at in range(0, len(samples), CHUNK):
            time.sleep(max(start + (at + CHUNK) / RATE - time.monotonic(), 0))
            pipe.write((samples[at : at + CHUNK] * 32767).astype("<i2").tobytes())


def printed_words(samples: np.ndarray, model: str) -> list[tuple[str, float]]:
    """Return each word, and the time in the recording at which the command printed it."""
    command = [sys.executable, "-m", "shiftright", "transcribe", "-m", model, "--precision", "int8"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([*command, "--live"], **pipes) as process:
        start, words = time.monotonic(), []
        threading.Thread(target=play, args=[samples, process.stdin, start]).start()
        while piece := os.read(process.stdout.fileno(), 1 << 16):
            words += [(word, time.monotonic() - start) for word in piece.decode().split()]
    return words


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder with en.flac and en.tsv")
    parser.add_argument("--prompts", type=int, help="play only so many")
    parser.add_argument("--model", default=WHISPER)
    arguments = parser.parse_args()
    speech = recordings.english(arguments.data)
    prompts = speech.prompts[: arguments.prompts]
    speech = replace(speech, samples=speech.samples[: int(prompts[-1].end * RATE)], prompts=prompts)

    model = shiftright.load(arguments.model, precision="int8")
    whole = model.transcribe(speech.samples, word_timestamps=True)
    spoken = [word for segment in whole.segments for word in segment.words]
    texts, times = zip(*printed_words(speech.samples, arguments.model), strict=True)
    matches = SequenceMatcher(None, [word.text.strip() for word in spoken], texts, autojunk=False)
    delays = [
        times[b + at] - spoken[a + at].end
        for a, b, size in matches.get_matching_blocks()
        for at in range(size)
    ]
    median, late = np.percentile(delays, [50, 95])
    print(f"Delay after a word's end: median {median:.1f} s, 95th percentile {late:.1f} s")
    live, from_file = (word_errors(speech, text) for text in (" ".join(texts), whole.text))
    print(f"Word errors: {live:.1%} live, {from_file:.1%} from the file")


if __name__ == "__main__":
    main()
