"""A reader follows each page of the manual: first its commands in order, and then its Python."""

import doctest
import gzip
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest
from manual import CONSOLE_COMMAND, ROOT, blocks
from published import ARTICLE, SMOL
from sound_files import WHISPER, encoded, speech

pytestmark = [pytest.mark.slow, pytest.mark.posix]

# What would install something, or take minutes.
STAND_INS = {
    r"(?m)^(pip install|python3 -m venv|scripts/test|git clone).*": "",
    r"HuggingFaceTB/SmolLM(2-1.7B-Instruct|3-3B)": SMOL,
    "openai/whisper-base": WHISPER,
    r"--minutes 15|--steps 30": "--steps 2",
    "--minutes 20": "--steps 3",
    "minutes=15": "steps=2",
    "--preset tiny-decoder": "--preset tiny-decoder --steps 2",
}


class Reader:
    def __init__(self, folder, servers):
        self.folder, self.servers = folder, servers
        path = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
        self.environment = os.environ | {"PATH": path, "HF_HUB_DISABLE_PROGRESS_BARS": "1"}
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]

    def start(self, program, code, **streams):
        for pattern, stand_in in (STAND_INS | {r"\b8000\b": str(self.port)}).items():
            code = re.sub(pattern, stand_in, code)
        place = {"cwd": self.folder, "env": self.environment, "stdin": subprocess.DEVNULL}
        return subprocess.Popen([*program, code], encoding="utf-8", **place, **streams)

    def run(self, program, code):
        """Return what the code shows in a terminal."""
        process = self.start(program, code, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        shown, _ = process.communicate()
        assert process.returncode == 0, shown
        return shown

    def serve(self, script):
        server = self.start(["sh", "-ec"], script.replace("shiftright ", "exec shiftright "))
        self.servers.enter_context(server)
        self.servers.callback(server.terminate)
        while True:
            with socket.socket() as client:
                if client.connect_ex(("127.0.0.1", self.port)) == 0:
                    return
            assert server.poll() is None
            time.sleep(0.1)

    def follow(self, page):
        """A page shows output after a console's command, in a comment after `print`, or as CSV."""
        for block in blocks(page, "sh", "console"):
            if "shiftright serve" in block.content:
                self.serve(block.content)
            elif block.info == "sh":
                self.run(["sh", "-ec"], block.content)
            for command, shown in CONSOLE_COMMAND.findall(block.content):
                assert self.run(["sh", "-ec"], command) == shown
            for folder in re.findall(r"(?m)^cd (.*)", block.content):
                self.folder /= folder
        # Ray Serve is in no extra, and its example never returns.
        python = "".join(b.content for b in blocks(page, "python") if "serve.run" not in b.content)
        printed = self.run([sys.executable, "-c"], python)
        for expected in re.findall(r"print\(.*\)  # (.*)", python):
            assert expected in printed.splitlines()
        for block in blocks(page, "csv"):
            assert block.content in [path.read_text("utf-8") for path in self.folder.iterdir()]


def bring_texts(folder):
    (folder / "article.txt").write_text(ARTICLE)
    (folder / "docs/en").mkdir(parents=True)
    (folder / "docs/en/index.md").write_text("# Ferries\n\nThe ferry leaves at nine.\n")


def bring_recordings(folder):
    (folder / "recordings").mkdir()
    for name in "talk.mp3", "recordings/first.mp3":
        (folder / name).write_bytes(encoded(speech(), "mp3", "mp3"))


def bring_a_long_recording(folder):
    (folder / "talk.mp3").write_bytes(encoded(speech(*["0870"] * 10), "mp3", "mp3"))


def bring_captions(folder):
    """In place of Multi30k."""
    raw = folder / "multi30k/data/task1/raw"
    raw.mkdir(parents=True)
    for language, caption in ("en", "{} dogs run.\n"), ("de", "{} Hunde laufen.\n"):
        for part in "train", "val", "test_2016_flickr":
            text = "".join(map(caption.format, range(2, 6)))
            (raw / f"{part}.{language}.gz").write_bytes(gzip.compress(text.encode()))


OWN_FILES = {
    "README.md": [bring_texts, bring_recordings],
    "docs/chat.md": [],
    "docs/datasets.md": [],
    "docs/decoding.md": [],
    "docs/documents.md": [],
    "docs/explain.md": [bring_a_long_recording],
    "docs/localisation.md": [],
    "docs/models.md": [],
    "docs/serving.md": [],
    "docs/speech.md": [bring_recordings],
    "docs/switching.md": [],
    "docs/training.md": [bring_captions],
    "docs/translation.md": [bring_texts],
}


@pytest.mark.parametrize("name", OWN_FILES)
def test_a_page_runs(name, tmp_path):
    for program in "ffmpeg", "curl":
        if f"\n{program} " in (ROOT / name).read_text("utf-8") and not shutil.which(program):
            pytest.skip(f"needs {program}")
    for bring in OWN_FILES[name]:
        bring(tmp_path)
    with ExitStack() as servers:
        Reader(tmp_path, servers).follow(ROOT / name)


@pytest.mark.parametrize("name", ["how-it-works.md", "explain.md"])
def test_a_pages_python_session_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    session = "\n".join(block.content for block in blocks(ROOT / "docs" / name, "pycon"))
    test = doctest.DocTestParser().get_doctest(session, {}, name, name, 0)
    outcome = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(test)
    assert outcome.attempted
    assert not outcome.failed
