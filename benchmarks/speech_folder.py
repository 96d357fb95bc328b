"""Transcribe a folder of real recordings beside faster-whisper, and print errors, loops and speed.

A recording lies at FOLDER/LANGUAGE/NAME.EXT, and may have its transcript in NAME.txt beside it. An
empty transcript says that nobody speaks. The engines are not told the language.
"""

import argparse
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from speech import Contestant, add_engine_arguments, contestants, print_head, print_row
from speech_recordings import RATE, Prompt, Speech, read_samples
from speech_scores import normalized_words, word_edits


def has_loop(words: list[str]) -> bool:
    """Whether a phrase comes four times running, or twelve words hold only four different ones."""
    stretches = (words[at : at + 12] for at in range(len(words) - 11))
    repeats = re.search(r"(\b\S.{8,}? )\1{3}", " ".join([*words, ""]))
    return bool(repeats) or any(len(set(stretch)) <= 4 for stretch in stretches)


def read_folder(folder: Path) -> dict[str, Speech]:
    recordings = {}
    for path in sorted(path for path in folder.glob("*/*") if path.suffix != ".txt"):
        transcript = path.with_suffix(".txt")
        prompts = [Prompt(0, 0, transcript.read_text("utf-8"))] if transcript.exists() else []
        recordings[path.name] = Speech(path.parent.name, read_samples(path), prompts)
    return recordings


def tally(contestant: Contestant, speech: Speech) -> tuple[Counter, str]:
    answer = contestant.run(replace(speech, language=None))
    true, heard = (normalized_words(speech.language, t) for t in (speech.text, answer["text"]))
    counts = Counter(length=speech.seconds, seconds=answer["seconds"], words=len(true))
    counts["loops"] = has_loop(heard)
    if true:
        counts["errors"] = word_edits(true, heard)
    elif speech.prompts:
        counts["invented"] = len(answer["text"].split())
    return counts, answer["text"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--shifts", type=float, nargs="+", default=[0], help="seconds of silence")
    parser.add_argument("--texts", action="store_true", help="print each recording's text")
    add_engine_arguments(parser, beams=[5])
    arguments = parser.parse_args()
    folders = {folder.name: read_folder(folder) for folder in arguments.folders}
    field = contestants(arguments, next(iter(folders[arguments.folders[0].name].values())))
    print_head("Folder", "Shift", "Engine", "Word errors", "Loops", "Invented words", "Speed")
    for folder, recordings in folders.items():
        for shift in arguments.shifts:
            totals = {one.label: Counter() for one in field}
            for name, speech in recordings.items():
                shifted = replace(speech, samples=np.pad(speech.samples, (round(shift * RATE), 0)))
                for one in field:
                    counts, text = tally(one, shifted)
                    totals[one.label] += counts
                    if arguments.texts:
                        print(f"{name}, {one.label}, {counts['errors']} errors: {text}")
            for label, total in totals.items():
                errors = f"{total['errors']} of {total['words']}"
                speed = f"{total['length'] / total['seconds']:.1f}×"
                cells = folder, shift, label, errors, total["loops"], total["invented"], speed
                print_row(*map(str, cells))
    for one in field:
        one.process.communicate()


if __name__ == "__main__":
    main()
