"""A toy language pair: number words, to be translated and put in reverse order."""

import json
import random
import subprocess
import sys
from pathlib import Path

from safetensors.numpy import load_file

import shiftright
from shiftright.training.data.corpus import Corpus
from shiftright.training.preparing.inputs import Inputs
from shiftright.training.preparing.resuming import restore_corpus

ENGLISH = ["one", "two", "three", "four", "five", "six", "seven", "eight"]
GERMAN = ["eins", "zwei", "drei", "vier", "fünf", "sechs", "sieben", "acht"]
SMALL = {"width": 16, "feed_forward": 24, "heads": 2, "encoder_layers": 1, "decoder_layers": 1}
SMALL |= {"batch_tokens": 64, "dropout": 0.2, "dropout_epochs": 0, "shortlist": 100, "threads": 1}


def toy_pairs(count, seed=0):
    draw = random.Random(seed)
    rows = [draw.sample(range(8), draw.randint(2, 5)) for _ in range(count)]
    return [(" ".join(ENGLISH[i] for i in r), " ".join(GERMAN[i] for i in r[::-1])) for r in rows]


def write_pairs(path, pairs):
    path.write_text("".join(f"{source}\t{target}\n" for source, target in pairs), "utf-8")
    return path


def write_records(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), "utf-8")
    return path


def arguments(folder, **settings):
    data = {
        "data": write_pairs(folder.parent / "train.tsv", toy_pairs(60)),
        "valid_data": write_pairs(folder.parent / "valid.tsv", toy_pairs(4, seed=1)),
    }
    return {"output": folder, **data, **SMALL, **settings}


def train(folder, **settings):
    languages = {"source_language": "en", "target_language": "de", "quiet": True}
    return shiftright.train(**arguments(folder, **languages | settings))


def flags(folder, **settings):
    named = arguments(folder, **{"from": "en", "to": "de"}, **settings)
    return [str(part) for k, v in named.items() for part in (f"--{k.replace('_', '-')}", v)]


def command(*parts):
    return [sys.executable, "-m", "shiftright", *map(str, parts)]


def run(*parts):
    return subprocess.run(command(*parts), capture_output=True, text=True, timeout=300)


def state_tensors(folder):
    return load_file(Path(folder, "training-state", "state.safetensors"))


def stored_examples(folder):
    """Those that a finished run would go on with."""
    copy = restore_corpus(Path(folder, "training-state"), Inputs())
    return sorted(Corpus(copy, 10**6, 0).batch(0))


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
