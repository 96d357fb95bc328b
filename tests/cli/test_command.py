"""The command, run as users run it."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest
from permissions import is_private, make_private
from published import ARTICLE, GPT2, T5, published

pytestmark = pytest.mark.slow

COMMAND = [sys.executable, "-m", "shiftright"]
TRANSLATE = ["translate", "--model", T5, "--from", "en", "--to", "de"]


def run(*arguments, **keywords):
    return subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, **keywords)


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_a_file_keeps_its_lines(tmp_path, precision):
    (tmp_path / "en").write_bytes(
        "Good night.\r\n\r\n   \r\n***\r\nThank you.\r\n".encode("utf-16")
    )
    done = run(*TRANSLATE, "--precision", precision, "-i", "en", "-o", "de", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, "")
    assert done.stderr.startswith("2 translated, 0 reused, ")
    assert (tmp_path / "de").read_bytes() == b"Gute Nacht.\r\n\r\n   \r\n***\r\nVielen Dank.\r\n"


def test_a_cached_model_needs_no_network_and_no_torch():
    published(T5)
    script = f"""
import socket, sys
sys.modules["torch"] = sys.modules["transformers"] = None
socket.socket.connect = socket.getaddrinfo = None
import shiftright
print(shiftright.load("{T5}").translate("Good morning.", "en", "de"))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "Guten Morgen.\n"


def test_a_pipe_gets_each_answer_before_it_sends_the_next_line():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, *TRANSLATE, "--json"], **pipes) as process:
        for source, text in ("Good morning.", "Guten Morgen."), ("Good night.", "Gute Nacht."):
            print(source, file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline()) == {"source": source, "text": text}
    assert process.returncode == 0


@pytest.mark.posix
def test_a_terminal_shows_progress(tmp_path):
    (tmp_path / "en").write_text("Hello.\n" * 3)
    screen, terminal = os.openpty()
    arguments = [*COMMAND, *TRANSLATE, "-i", "en", "-o", "de"]
    with subprocess.Popen(arguments, cwd=tmp_path, stderr=terminal):
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
    assert b"3/3" in shown


def test_generate_summarize_and_score_print_what_the_api_returns():
    flags = ["--top-p", "0.9", "--seed", "1", "--max-new-tokens", "5", "--json"]
    printed = json.loads(run("generate", "-m", GPT2, *flags, input="Once\n").stdout)
    assert printed == vars(published(GPT2).generate("Once", top_p=0.9, seed=1, max_new_tokens=5))
    assert run("summarize", "-m", T5, ARTICLE).stdout == published(T5).summarize(ARTICLE) + "\n"
    printed = json.loads(run("score", "-m", GPT2, "--json", "Once upon", " a time").stdout)
    score = published(GPT2).score("Once upon", " a time")
    assert printed == vars(score) | {"perplexity": score.perplexity}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-i", "missing"], "no file missing"),
        (["-i", "."], "directory"),
        (["Hi", "--format", "pdf"], "Unknown format"),
        (["Hi", "--format", "srt"], "line 1 starts a cue"),
        (["Hi", "--glossary", "out"], "line 1 needs a term"),
        (["-i", "out"], "also the input"),
        (["-i", "out", "Hi"], "not both"),
        (["Hi", "--encoding", "klingon"], "Unknown encoding"),
        (["Hi", "--to", "ja"], "put {lang} into"),
        (["Hi", "--from", "ja"], "does not translate"),
        (["Hi", "--num-beams", "1000000"], "from 1 to 256"),
        (["Hi", "--model", "./nothing"], "no model folder"),
        (["Hi", "-o", "no/folder"], "Cannot write"),
    ],
)
def test_a_users_error_is_one_line_and_harms_nothing(tmp_path, arguments, message):
    (tmp_path / "out").write_text("precious")
    done = run(*TRANSLATE, "-o", "out", "--overwrite", *arguments, cwd=tmp_path)
    assert done.returncode == 1
    assert message in done.stderr
    assert done.stderr.count("\n") == 1
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out": "precious"}


@pytest.mark.posix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_job_stops_and_keeps_the_old_output(tmp_path, number):
    (tmp_path / "en").write_text("".join(f"This is line {n}.\n" for n in range(200_000)))
    (tmp_path / "de").write_text("precious")
    arguments = [*COMMAND, *TRANSLATE, "-i", "en", "-o", "de", "--overwrite"]
    # A test run in the background inherits an ignored SIGINT.
    restore = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(arguments, cwd=tmp_path, stderr=subprocess.PIPE, **restore) as process:
        while process.poll() is None and not any(p.stat().st_size for p in tmp_path.glob(".*.tmp")):
            time.sleep(0.05)
        process.send_signal(number)
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 128 + number
    assert sorted(path.name for path in tmp_path.iterdir()) == [".de.shiftright-resume", "de", "en"]
    assert (tmp_path / "de").read_text() == "precious"


def test_a_killed_job_resumes_and_ends_as_an_unbroken_one_does(tmp_path):
    lines = [f"We have {n} dogs." for n in range(400)]
    (tmp_path / "en").write_text("\n".join(lines))
    arguments = [*TRANSLATE, "--precision", "int8", "--threads", "1", "-i", "en", "-o", "de"]
    with subprocess.Popen([*COMMAND, *arguments], cwd=tmp_path) as process:
        while process.poll() is None and not any(
            p.stat().st_size for p in tmp_path.glob(".*-resume")
        ):
            time.sleep(0.02)
        process.kill()
    assert run(*arguments, cwd=tmp_path).returncode == 0
    expected = published(T5, precision="int8").translate(lines, "en", "de")
    assert (tmp_path / "de").read_text() == "\n".join(expected)
    assert sorted(path.name for path in tmp_path.iterdir()) == [".shiftright-record", "de", "en"]


def test_a_folder_with_a_glossary(tmp_path):
    (tmp_path / "en" / "a").mkdir(parents=True)
    (tmp_path / "en" / "a" / "b.md").write_text("# My *phone*\n")
    (tmp_path / "terms.csv").write_text("English;German\r\nphone;Handy\r\n", "utf-8-sig")
    done = run(*TRANSLATE, "-i", "en", "-o", "de", "--glossary", "terms.csv", cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (0, 1)
    assert (tmp_path / "de" / "a" / "b.md").read_text() == '# Mein *Handy*<a id="my-phone"></a>\n'


def test_the_command_starts_without_the_parsers():
    script = "import sys, shiftright.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"markdown_it", "html.parser", "babel.messages", "sqlite3", "ray"} & set(loaded)
    assert not {"shiftright.speech.recognizer", "shiftright.speech.transcriber"} & set(loaded)


def test_the_package_starts_without_speech_and_translation():
    script = "import sys, shiftright; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"shiftright.speech", "shiftright.translation.translator"} & set(loaded)


def test_the_loop_of_translating_correcting_and_updating(tmp_path):
    en, de = tmp_path / "en", tmp_path / "de"
    en.mkdir()
    (en / "a.md").write_text("Good morning. Thank you.\n")
    (en / "app.json").write_text('{"night": "Good night."}')
    job = [*TRANSLATE, "-i", "en", "-o", "de", "--include", "app.json", "--review", "list.jsonl"]
    assert run(*job, cwd=tmp_path).stderr.startswith("3 translated, 0 reused, ")
    (de / "a.md").write_text("Moin. Vielen Dank.\n")
    (en / "a.md").write_text("Good morning. Good evening.\n")
    kept, closing = run(*job, cwd=tmp_path).stderr.splitlines()
    assert (kept, closing[:24]) == ("Kept the edits in de/a.md.", "1 translated, 2 reused, ")
    assert (de / "a.md").read_text() == "Moin. Guten Abend.\n"
    assert '"Gute Nacht."' in (tmp_path / "list.jsonl").read_text()
    assert run("corrections", "-i", "de", "-o", "own.tmx", cwd=tmp_path).returncode == 0
    assert run(*TRANSLATE, "--memory", "own.tmx", "Good morning.", cwd=tmp_path).stdout == "Moin.\n"


def test_a_teams_loop_in_two_languages(tmp_path):
    (tmp_path / "en" / "drafts").mkdir(parents=True)
    (tmp_path / "en" / "drafts" / "b.md").write_text("Secret.")
    (page := tmp_path / "en" / "a.md").write_text("Good morning. My phone is in the garden.\n")
    (tmp_path / "both.csv").write_text("en,de,fr\nphone,Handy,portable\n")
    (tmp_path / "de.csv").write_text("en,de\ngarden,Hof\n")
    job = [*TRANSLATE, "--to", "fr", "-i", "en", "-o", "{lang}", "--exclude", "drafts/**"]
    job += ["--glossary", "both.csv", "--glossary", "de.csv"]
    assert run(*job, "--review", "list.csv", cwd=tmp_path).returncode == 0
    de, fr, review = (tmp_path / name for name in ("de/a.md", "fr/a.md", "list.csv"))
    assert {"Handy", "Hof.", "portable"} <= {*de.read_text().split(), *fr.read_text().split()}
    assert not (tmp_path / "de" / "drafts").exists()

    review.write_bytes(review.read_bytes().replace(b",Guten Morgen.,", b",Moin.,"))
    assert run(*job, "--review", "list.csv", cwd=tmp_path).returncode == 3
    done = run(*job, "--review", "list.csv", "--reviewed", "list.csv", cwd=tmp_path)
    assert (done.returncode, de.read_text()[:5]) == (0, "Moin.")

    colleague = os.environ | {"SHIFTRIGHT_ISA": "portable"}
    done = run(*job, "--precision", "int8", "--threads", "1", cwd=tmp_path, env=colleague)
    assert "0 translated, 4 reused" in done.stderr

    check = [*job, "--check", "--json", "--model", "./none"]
    assert run(*check, cwd=tmp_path).returncode == 0
    page.write_text("Good night.\n")
    done = run(*check, cwd=tmp_path)
    findings = [(one["file"], one["kind"]) for one in map(json.loads, done.stdout.splitlines())]
    assert (done.returncode, findings) == (3, [("de/a.md", "stale"), ("fr/a.md", "stale")])


@pytest.mark.parametrize(
    "command",
    [
        [*TRANSLATE],
        ["summarize", "-m", T5],
        ["explain", "-m", T5, "--from", "en", "--to", "de"],
        ["generate", "-m", GPT2, "--max-new-tokens", "2", "--lines"],
        ["score", "-m", GPT2, "--perplexity"],
    ],
    ids=lambda command: command[0],
)
def test_an_output_is_as_private_as_its_input_and_keeps_an_edit(tmp_path, command):
    source, output = tmp_path / "in.txt", tmp_path / "out.html"
    source.write_text("Good morning.\n")
    make_private(source)
    job = [*command, "-i", source, "-o", output]
    assert [run(*job).returncode for _ in range(2)] == [0, 0]
    assert is_private(output)
    output.write_text("Mine.\n")
    assert run(*job).returncode == (0 if command[0] == "translate" else 3)
    assert output.read_text() == "Mine.\n"
    assert (run(*job, "--overwrite").returncode, output.read_text() != "Mine.\n") == (0, True)


def test_a_catalog_from_a_pipe_fills_the_one_that_is_there(tmp_path):
    (tmp_path / "de.json").write_text('{"a": "Moin."}')
    source = '{"a": "Good morning.", "b": "Good night."}'
    run(*TRANSLATE, "--format", "json", "-o", "de.json", input=source, cwd=tmp_path)
    assert json.loads((tmp_path / "de.json").read_text()) == {"a": "Moin.", "b": "Gute Nacht."}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-i en/a.html -o b.html --review en/a.html", "also the input"),
        ("-i en/a.html -o b.html --review b.html", "would replace a translation"),
        ("-i en -o de --review de/a.html", "would replace a translation"),
        ("-i en -o de --review en/list.html", "Put it outside en"),
        ("-i en -o de --review none/list.csv", "none is missing"),
        ("-i en -o de --review list.txt", "must end in"),
        ("-i en -o de --memory none.tmx", "none.tmx"),
        ("-i en/a.html --include *.json", "in a folder"),
        ("--format docx Hello", "not text"),
    ],
)
def test_a_slip_in_a_localisation_flag_shows_before_the_model_loads(tmp_path, arguments, message):
    (tmp_path / "en").mkdir()
    (tmp_path / "en" / "a.html").write_text("mine")
    done = run("translate", "-m", "./none", *arguments.split(), cwd=tmp_path)
    assert (done.returncode, message in done.stderr) == (1, True)
    assert [path.name for path in tmp_path.rglob("*")] == ["en", "a.html"]
