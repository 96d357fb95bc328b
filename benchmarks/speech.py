"""Transcribe with shiftright and its peers in turn, and print their speeds and word errors.

DATA holds en.flac, which joins the first 44 prompts of seven or more plain words in Debian's
asterisk-core-sounds-en-g722 with pauses of 0.6 s, and en.tsv, with each one's start, end and text.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import speech_recordings as recordings
from peers import converted_for_ctranslate2, exported_for_openvino, tokenizer_file
from run import HELD_TO_AVX2
from speech_recordings import RATE, Speech
from speech_scores import WHISPER, starts_found, word_errors

from shiftright.backends.cpu import machine

NO_TELEMETRY = {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}


class Contestant:
    def __init__(self, engine: str, beams: int, python: str = sys.executable, **setup) -> None:
        self.engine, self.beams = engine, beams
        manner = {True: ", batched", False: ", in sequence", None: ""}[setup.get("is_batched")]
        self.label = f"{engine}{manner}, {'greedy' if beams == 1 else f'{beams} beams'}"
        self.process = subprocess.Popen(
            [python, Path(__file__).with_name("speech_engines.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._ask(setup | {"engine": engine, "beams": beams})

    def _ask(self, message: dict) -> dict:
        print(json.dumps(message), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def run(self, speech: Speech) -> dict:
        with tempfile.TemporaryDirectory() as folder:
            np.save(path := f"{folder}/samples.npy", speech.samples)
            time.sleep(0.1)  # lets the last engine's threads go to sleep
            answer = self._ask({"samples": path, "language": speech.language})
        return answer | {"text": " ".join(text for _, _, text in answer["segments"])}


def contestants(arguments, speech: Speech) -> list[Contestant]:
    """Start the engines, and warm them up on the start of the speech."""
    os.environ.update(NO_TELEMETRY | (HELD_TO_AVX2 if arguments.avx2 else {}))
    model, work, setup = arguments.model, arguments.work, {"threads": arguments.threads}
    field = [Contestant("shiftright", beams, model=model, **setup) for beams in arguments.beams]
    if python := arguments.faster_whisper:
        setup["converted"] = converted_for_ctranslate2(model, "int8", work)
        shutil.copyfile(tokenizer_file(model), Path(setup["converted"]) / "tokenizer.json")
        for is_batched in [False, True] if arguments.batched else [False]:
            field.append(Contestant("faster-whisper", 5, python, is_batched=is_batched, **setup))
    if python := arguments.openvino:
        task = "automatic-speech-recognition"
        setup["converted"] = exported_for_openvino(model, python, work, task)
        field.append(Contestant("OpenVINO", 1, python, **setup))
    for one in field:
        one.run(replace(speech, samples=speech.samples[: 10 * RATE]))
    return field


def race(name: str, speech: Speech, field: list[Contestant], rounds: int) -> None:
    answers = [[one.run(speech) for one in field] for _ in range(rounds)]
    seconds = [statistics.median(row[i]["seconds"] for row in answers) for i in range(len(field))]
    ours = {
        one.beams: s for one, s in zip(field, seconds, strict=True) if one.engine == "shiftright"
    }
    for one, taken, answer in zip(field, seconds, answers[-1], strict=True):
        starts = [start for start, _, _ in answer["segments"]]
        print_row(
            name,
            one.label,
            f"{speech.seconds / taken:.0f}×",
            f"{taken / ours[one.beams]:.2f}" if one.beams in ours else "",
            f"{word_errors(speech, answer['text']):.1%}",
            f"{starts_found(speech, starts):.0%}",
            f"{answer['peak']:.0f}",
        )


def listen_to_nothing(field: list[Contestant], sounds: dict[str, Speech]) -> None:
    print()
    print_head("Words written for", *(one.label for one in field))
    for name, sound in sounds.items():
        print_row(name, *(str(len(one.run(sound)["text"].split())) for one in field))


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_head(*cells: str) -> None:
    print_row(*cells)
    print("|---" * len(cells) + "|")


def recording(name: str, english: Speech, debian: Path) -> Speech:
    match name:
        case "en":
            return english
        case "noisy":
            return recordings.with_noise(recordings.with_silences(english), decibels=10)
        case "quiet":
            return recordings.with_quiet_parts(english)
    return recordings.asterisk(debian, name)


def add_engine_arguments(parser: argparse.ArgumentParser, beams: list[int]) -> None:
    add = parser.add_argument
    add("--model", default=WHISPER)
    add("--beams", type=int, nargs="*", default=beams, help="shiftright's")
    add("--threads", type=int, default=machine.default_threads())
    add("--avx2", action="store_true", help="hold shiftright and faster-whisper to AVX2")
    add("--faster-whisper", help="a Python that has faster-whisper")
    add("--batched", action="store_true", help="also run faster-whisper batched, with no fallback")
    add("--openvino", help="a Python that has optimum-intel and openvino-genai")
    add("--work", type=Path, default=Path("build/benchmarks"), help="folder for converted models")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="folder with en.flac and en.tsv")
    add("--recordings", nargs="+", default=["en"], help="en, noisy, quiet, nothing, fr, es, it, ru")
    add("--debian", type=Path, default=Path("/"), help="where asterisk-core-sounds is unpacked")
    add("--rounds", type=int, default=3, help="the median counts")
    add_engine_arguments(parser, beams=[5, 1])
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    english = recordings.english(arguments.data)
    field = contestants(arguments, english)
    print(f"{arguments.model}, {machine.instruction_set()}, {arguments.threads} threads\n")
    print_head("Recording", "Engine", "Speed", "Ours over it", "Word errors", "Starts", "Peak MB")
    for name in arguments.recordings:
        if name != "nothing":
            race(name, recording(name, english, arguments.debian), field, arguments.rounds)
    if "nothing" in arguments.recordings:
        listen_to_nothing(field, recordings.without_speech())
    for one in field:
        one.process.communicate()


if __name__ == "__main__":
    main()
