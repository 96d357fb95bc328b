"""Runs each command of an installed shiftright once, on small published models.

It needs no test library, so it also checks a wheel. A command whose extra is not installed must
name that extra. Usage: python scripts/try_commands.py [RECORDING OF ENGLISH SPEECH]
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import wave
from contextlib import chdir
from importlib.util import find_spec
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np
from safetensors.numpy import save_file

COMMAND = [sys.executable, "-m", "shiftright"]
T5 = "-m", "google-t5/t5-small"
SMOL = "-m", "HuggingFaceTB/SmolLM2-135M-Instruct"
PAIR = "--from", "en", "--to", "de"
HOUSE, HAUS = "The house is wonderful.", "Das Haus ist wunderbar."
MODULES = {"serve": "fastapi", "speech": "av", "train": "torch"}

tried = set()


def run(*arguments, shows="", extra=None):
    """Check a command's status, and that it prints a match of the pattern `shows`."""
    status = 0
    if extra and not find_spec(MODULES[extra]):
        status, shows = 1, re.escape(f"shiftright[{extra}]")
    done = subprocess.run(
        [*COMMAND, *arguments], input="", capture_output=True, encoding="utf-8", timeout=900
    )
    printed = done.stdout + done.stderr
    if done.returncode != status or not re.search(shows, printed):
        sys.exit(f"{arguments} gave status {done.returncode}, or lacks {shows!r}:\n{printed}")
    tried.add(arguments[0])
    print(arguments[0], "names its extra" if status else "works", flush=True)


def translate():
    run("translate", *T5, *PAIR, HOUSE, shows=f"(?m)^{HAUS}$")
    Path("en").mkdir()
    Path("en/a.md").write_bytes(f"{HOUSE}\n".encode())
    job = "translate", *T5, *PAIR, "--precision", "int8", "-i", "en", "-o", "de"
    run(*job, shows="1 translated")
    assert Path("de/a.md").read_bytes() == f"{HAUS}\n".encode()
    Path("de/a.md").write_bytes("Das Haus ist schön.\n".encode())
    run(*job, shows="0 translated")
    run("corrections", "-i", "de", "-o", "team.tmx", shows="1 correction")
    run("explain", *T5, *PAIR, HOUSE, "-o", "trace.html", shows="Wrote")


def generate():
    short = "--max-new-tokens", "12"
    run("summarize", *T5, f"{HOUSE} It has a garden, and lies by the sea.", shows="garden")
    run("generate", *SMOL, *short, "The capital of France is", shows="Paris")
    run("chat", *SMOL, *short, "What is the capital of France?", shows="Paris")
    run("score", *SMOL, "--json", "Once upon", " a time", shows="perplexity")


def transcribe(recording):
    with wave.open("silence.wav", "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes(bytes(32_000))
    flags = "-m", "openai/whisper-tiny", "-i", recording or "silence.wav", "--format", "srt"
    run("transcribe", *flags, shows=r"-->.*\n\w+ \w+" if recording else "No speech", extra="speech")


def train():
    Path("pairs.tsv").write_bytes(f"{HOUSE}\t{HAUS}\n".encode() * 8)
    data = "--data", "pairs.tsv", *PAIR
    run("train", *T5, *data, "--steps", "1", "--lora-rank", "2", "-o", "tuned", extra="train")
    run("evaluate", *T5, *data, shows=r"BLEU +100", extra="train")


def merge():
    Path("adapter").mkdir()
    config = {"peft_type": "LORA", "r": 1, "lora_alpha": 1, "target_modules": ["q"]}
    Path("adapter/adapter_config.json").write_text(json.dumps(config))
    module = "base_model.model.encoder.block.0.layer.0.SelfAttention.q"
    row = np.full((1, 512), 1e-3, np.float32)
    tensors = {f"{module}.lora_A.weight": row, f"{module}.lora_B.weight": row.reshape(-1, 1)}
    save_file(tensors, "adapter/adapter_model.safetensors")
    run("merge", *T5, "--adapter", "adapter", "-o", "whole")
    run("translate", "-m", "whole", *PAIR, HOUSE, shows=HAUS)


def serve():
    arguments = "serve", *T5, "--port", "0"
    if not find_spec(MODULES["serve"]):
        run(*arguments, extra="serve")
        return
    with subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE, text=True) as server:
        try:
            found = (re.search(r"Serving on (\S+)", line) for line in server.stderr)
            address = next(filter(None, found))[1]
            form = f"q={HOUSE}&source=auto&target=de".encode()
            with build_opener(ProxyHandler({})).open(f"{address}/translate", form, 300) as answer:
                assert json.load(answer)["translatedText"] == HAUS
        finally:
            server.terminate()
    tried.add("serve")
    print("serve works")


if __name__ == "__main__":
    given = os.path.abspath(sys.argv[1]) if sys.argv[1:] else None
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, chdir(folder):
        os.environ["XDG_STATE_HOME"] = os.path.join(folder, "state")
        translate()
        generate()
        transcribe(given)
        train()
        merge()
        serve()
    from shiftright.cli.main import app

    if untried := {command.callback.__name__ for command in app.registered_commands} - tried:
        sys.exit(f"Add {', '.join(untried)} to {__file__}.")
