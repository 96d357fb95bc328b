"""translate without --model, against a hub cache of the test's own and with no network."""

import os
import shutil
import subprocess
import sys

from layouts import layout_folder


def translate(cache, *flags):
    command = [sys.executable, "-m", "shiftright", "translate", "the ferry left"]
    command += ["--max-new-tokens", "4"]
    environment = os.environ | {"HF_HUB_CACHE": str(cache), "HF_HUB_OFFLINE": "1"}
    return subprocess.run([*command, *flags], capture_output=True, text=True, env=environment)


def test_the_pairs_opus_model_is_used_and_named(tmp_path):
    repository = tmp_path / "models--Helsinki-NLP--opus-mt-en-de"
    folder = shutil.copytree(layout_folder("marian"), repository / "snapshots" / ("0" * 40))
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(folder.name)
    chosen = translate(tmp_path, "--from", "en-GB", "--to", "de")
    named = translate(tmp_path, "--from", "en", "--to", "de", "--model", folder)
    assert (chosen.returncode, named.returncode, chosen.stdout) == (0, 0, named.stdout)
    assert chosen.stdout.strip() not in ("", "the ferry left")
    assert chosen.stderr.startswith("Using Helsinki-NLP/opus-mt-en-de.")
    assert "Using" not in named.stderr


def test_without_it_the_error_says_how_to_name_another(tmp_path):
    done = translate(tmp_path, "--from", "en", "--to", "de")
    assert (done.returncode, done.stdout) == (1, "")
    assert "Error: Cannot get the model Helsinki-NLP/opus-mt-en-de" in done.stderr
    assert "Name another with --model" in done.stderr
    assert "--from and --to, or a model with --model" in translate(tmp_path, "--to", "de").stderr
