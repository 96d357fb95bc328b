"""--adapter, run as users run it."""

import subprocess
import sys

import pytest
from adapters import random_adapter
from checkpoints import tiny, tiny_folder

import shiftright
from shiftright.cli.flags import ModelFlags

pytestmark = pytest.mark.slow


def run(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "shiftright", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_generate_applies_it_without_torch(tmp_path):
    random_adapter(tiny_folder("llama"), tmp_path, spread=0.3)
    expected = shiftright.load(tmp_path).generate("w5 w6").text
    assert expected != tiny("llama").generate("w5 w6").text
    done = run("generate", "-m", tiny_folder("llama"), "--adapter", tmp_path, "w5 w6")
    assert done.stdout.strip() == expected.strip()
    assert " torch\n" not in done.stderr


def test_serve_takes_it_for_one_model_only(tmp_path):
    done = run("serve", "-m", "one", "-m", "other", "--adapter", tmp_path)
    assert "--adapter goes with one model" in done.stderr


def test_retraining_changes_what_a_folders_record_holds(tmp_path):
    flags, digests = ModelFlags(str(tmp_path)), []
    for spread in 0.1, 0.2:
        random_adapter(tiny_folder("llama"), tmp_path, spread=spread)
        digests.append(flags.weights_digest())
    assert len(set(digests)) == 2
    assert ModelFlags(str(tiny_folder("llama"))).weights_digest() not in digests
