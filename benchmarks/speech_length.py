"""Transcribe five minutes and an hour from a file, and print each one's time and peak memory."""

import argparse
import multiprocessing
import tempfile
import time
import wave
from pathlib import Path

import numpy as np
import speech_recordings as recordings
from engines import peak_megabytes
from speech_scores import WHISPER, word_errors

import shiftright


def measure(path: str, beams: int) -> tuple[float, float, str]:
    model = shiftright.load(WHISPER, precision="int8")
    start = time.perf_counter()
    transcript = model.transcribe(path, num_beams=beams, warn=lambda message: None)
    return time.perf_counter() - start, peak_megabytes(), transcript.text


def lengthened(speech: recordings.Speech, times: int) -> recordings.Speech:
    """Each further round is in another order, so that no window is served from the cache."""
    clips, random = speech.clips(), np.random.default_rng(0)
    later = [clips[at] for _ in range(times - 1) for at in random.permutation(len(clips))]
    return recordings.joined(speech.language, clips + later, [0.6] * (len(clips) * times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder with en.flac and en.tsv")
    parser.add_argument("--beams", type=int, default=5)
    arguments = parser.parse_args()
    english = recordings.english(arguments.data)
    print("| Minutes | Seconds taken | Peak MB | Word errors |\n|---|---|---|---|")
    for times in 1, 12:
        speech = lengthened(english, times)
        with tempfile.TemporaryDirectory() as folder:
            with wave.open(path := f"{folder}/speech.wav", "wb") as file:
                file.setparams((1, 2, recordings.RATE, 0, "NONE", ""))
                file.writeframes((speech.samples * 32767).astype("<i2").tobytes())
            with multiprocessing.get_context("spawn").Pool(1) as fresh_process:
                seconds, peak, text = fresh_process.apply(measure, (path, arguments.beams))
        errors = word_errors(speech, text)
        print(f"| {speech.seconds / 60:.0f} | {seconds:.1f} | {peak:.0f} | {errors:.1%} |")


if __name__ == "__main__":
    main()
